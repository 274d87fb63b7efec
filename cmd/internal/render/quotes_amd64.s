//go:build !purego

#include "textflag.h"

// SPREAD stores the eight bytes in X0 at DI with their quotes doubled, and moves DI past them.
#define SPREAD \
	MOVO     X0, X1           \
	PCMPEQB  X7, X1           \
	PMOVMSKB X1, AX           \
	POPCNTL  AX, DX           \
	SHLL     $4, AX           \
	MOVOU    (BX)(AX*1), X1   \
	PSHUFB   X1, X0           \
	MOVOU    X0, (DI)         \
	LEAQ     8(DI)(DX*1), DI

// func shuffleQuotes(dst, text *byte, n int, shuffles *[256][16]uint8) int
TEXT ·shuffleQuotes(SB), NOSPLIT, $0-40
	MOVQ dst+0(FP), DI
	MOVQ text+8(FP), SI
	MOVQ n+16(FP), CX
	MOVQ shuffles+24(FP), BX
	LEAQ -8(SI)(CX*1), R8 // the last eight bytes
	MOVQ $0x2222222222222222, AX
	MOVQ AX, X7
	PUNPCKLQDQ X7, X7
	JMP  more

words:
	MOVQ (SI), X0
	SPREAD
	ADDQ $8, SI

more:
	CMPQ SI, R8
	JB   words

	// Shift out of the last eight bytes those that are done, and take back the zeros that come in.
	SUBQ R8, SI
	LEAL (SI*8), CX
	MOVQ (R8), AX
	SHRQ CX, AX
	MOVQ AX, X0
	SPREAD
	SUBQ SI, DI
	SUBQ dst+0(FP), DI
	MOVQ DI, ret+32(FP)
	RET
