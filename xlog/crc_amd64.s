//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Both routines keep the record's start in SI, its length in DX, its end in DI, and the
// address of padding in R11. Each macro leaves the CRC's state in AX.

// WORD_AT adds the word that is n bytes before the record's end, under its mask.
#define WORD_AT(n) \
	MOVQ   -n(DI), R8                  \
	ANDQ   (const_tinyBody-n)(BX), R8 \
	CRC32Q R8, AX

// TINY_BODY reads tinyBody bytes, however short the body is. The lengths of consecutive
// records are too irregular for the processor to predict the end of a loop.
#define TINY_BODY \
	MOVL (paddingTables_seeds-4*const_RecordHeaderSize)(R11)(DX*4), AX \
	LEAQ (paddingTables_masks-const_RecordHeaderSize)(R11)(DX*1), BX   \
	WORD_AT(56)                                                        \
	WORD_AT(48)                                                        \
	WORD_AT(40)                                                        \
	WORD_AT(32)                                                        \
	WORD_AT(24)                                                        \
	WORD_AT(16)                                                        \
	WORD_AT(8)

// ANY_BODY pads the body's odd bytes to one word, and loops over the rest.
#define ANY_BODY \
	MOVL   DX, CX                                                      \
	ANDL   $7, CX                                                      \
	MOVL   (paddingTables_seeds+4*(const_tinyBody-8))(R11)(CX*4), AX \
	MOVQ   16(SI)(CX*1), R8                                            \
	ANDQ   (paddingTables_masks+const_tinyBody-8)(R11)(CX*1), R8     \
	CRC32Q R8, AX                                                      \
	LEAQ   24(SI)(CX*1), BX                                            \
	CMPQ   BX, DI                                                      \
	JAE    header                                                      \
words:                                                                 \
	CRC32Q (BX), AX                                                    \
	ADDQ   $8, BX                                                      \
	CMPQ   BX, DI                                                      \
	JB     words

#define HEADER \
	CRC32Q (SI), AX   \
	CRC32Q 8(SI), AX  \
	CRC32L 16(SI), AX \
	NOTL   AX

// func shortChecksum(raw *byte, n int) uint32
TEXT ·shortChecksum(SB), NOSPLIT, $0-20
	MOVQ raw+0(FP), SI
	MOVQ n+8(FP), DX
	LEAQ (SI)(DX*1), DI
	LEAQ ·padding(SB), R11
	ANY_BODY

header:
	HEADER
	MOVL AX, ret+16(FP)
	RET

// func shortPrefix(wal []byte) int
TEXT ·shortPrefix(SB), NOSPLIT, $0-32
	MOVQ wal_base+0(FP), SI
	MOVQ wal_len+8(FP), R9
	ADDQ SI, R9                  // the end of wal
	MOVQ SI, R10                 // the end of the last good record
	LEAQ const_tinyBody(SI), R12 // TINY_BODY must not read before wal
	LEAQ ·padding(SB), R11

record:
	LEAQ const_RecordHeaderSize(SI), DI
	CMPQ DI, R9
	JA   done
	MOVL (SI), DX
	LEAQ (SI)(DX*1), DI
	CMPQ DI, R9
	JA   done
	LEAL -const_RecordHeaderSize(DX), CX
	CMPL CX, $const_tinyBody
	JA   longer
	CMPQ DI, R12
	JB   longer
	TINY_BODY

header:
	HEADER
	CMPL AX, const_crcOffset(SI)
	JNE  done
	MOVQ DI, R10
	ADDQ $7, DX
	ANDQ $-8, DX
	ADDQ DX, SI
	JMP  record

longer:
	CMPL CX, $(const_interleaveFrom-const_RecordHeaderSize)
	JAE  done
	ANY_BODY
	JMP  header

done:
	SUBQ wal_base+0(FP), R10
	MOVQ R10, ret+24(FP)
	RET

// func hasSSE42() bool
TEXT ·hasSSE42(SB), NOSPLIT, $0-1
	MOVL  $1, AX
	XORL  CX, CX
	CPUID
	BTL   $20, CX
	SETCS ret+0(FP)
	RET
