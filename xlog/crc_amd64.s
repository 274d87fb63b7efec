//go:build !purego

#include "textflag.h"

// func shortChecksum(raw *byte, n int) uint32
TEXT ·shortChecksum(SB), NOSPLIT, $0-20
	MOVQ raw+0(FP), SI
	MOVQ n+8(FP), DX
	LEAQ (SI)(DX*1), DI // the record's end
	ANDL $7, DX         // the body's odd bytes

	// Take the word that ends with the odd bytes, and zero the bytes of the
	// header in it.
	LEAQ   ·crcSeeds(SB), BX
	MOVL   (BX)(DX*4), AX
	LEAL   (DX*8), CX
	MOVQ   $-1, R8
	SHRQ   CX, R8
	NOTQ   R8
	ANDQ   16(SI)(DX*1), R8
	CRC32Q R8, AX

	LEAQ 24(SI)(DX*1), BX
	CMPQ BX, DI
	JAE  header

words:
	CRC32Q (BX), AX
	ADDQ   $8, BX
	CMPQ   BX, DI
	JB     words

header:
	CRC32Q (SI), AX
	CRC32Q 8(SI), AX
	CRC32L 16(SI), AX
	NOTL   AX
	MOVL   AX, ret+16(FP)
	RET

// func hasSSE42() bool
TEXT ·hasSSE42(SB), NOSPLIT, $0-1
	MOVL  $1, AX
	XORL  CX, CX
	CPUID
	BTL   $20, CX
	SETCS ret+0(FP)
	RET
