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

// func tinyChecksum(raw *[tinyLimit]byte, n int) uint32
TEXT ·tinyChecksum(SB), NOSPLIT, $32-20
	MOVQ raw+0(FP), SI
	MOVQ n+8(FP), DI
	MOVL DI, DX
	ANDL $7, DX
	SHRL $3, DI        // three more than the body's whole words

	// The odd bytes, as above.
	LEAQ   ·crcSeeds(SB), BX
	MOVL   (BX)(DX*4), AX
	LEAL   (DX*8), CX
	MOVQ   $-1, R8
	SHRQ   CX, R8
	NOTQ   R8
	ANDQ   16(SI)(DX*1), R8
	CRC32Q R8, AX

	// Keep the state after each of seven words, and go on from the right one.
	MOVL   AX, 0(SP)
	CRC32Q 24(SI)(DX*1), AX
	MOVL   AX, 4(SP)
	CRC32Q 32(SI)(DX*1), AX
	MOVL   AX, 8(SP)
	CRC32Q 40(SI)(DX*1), AX
	MOVL   AX, 12(SP)
	CRC32Q 48(SI)(DX*1), AX
	MOVL   AX, 16(SP)
	CRC32Q 56(SI)(DX*1), AX
	MOVL   AX, 20(SP)
	CRC32Q 64(SI)(DX*1), AX
	MOVL   AX, 24(SP)
	CRC32Q 72(SI)(DX*1), AX
	MOVL   AX, 28(SP)
	MOVL   -12(SP)(DI*4), AX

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
