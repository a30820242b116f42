//go:build !purego

#include "textflag.h"
#include "neon_arm64.h"

// The twins in columns.go, pool.go and transpose.go say what these compute. The argument zmm is for amd64.

#define WIDTH(columns) MOVD columns, R12; LSL $2, R12

TEXT ·columnSumSIMD(SB), NOSPLIT, $0-33
	MOVD dst+0(FP), R0; MOVD x+8(FP), R1
	WIDTH(columns+24(FP))
	BLOCKS
	ZERO(0)
	ROWS(rows+16(FP))
	GET(R1, V2, V3); PLUS(0, 0, 2)
	NEXTROW
	MOVD R13, R10; PUT(R0, V0, V1)
	NEXTBLOCK
	RET

TEXT ·columnDotSIMD(SB), NOSPLIT, $0-57
	MOVD dst+0(FP), R0; MOVD a+8(FP), R1; MOVD aMean+16(FP), R2; MOVD b+24(FP), R3; MOVD bMean+32(FP), R4
	WIDTH(columns+48(FP))
	BLOCKS
	ZERO(0); GET(R2, V16, V17); GET(R4, V18, V19)
	ROWS(rows+40(FP))
	GET(R1, V2, V3); GET(R3, V4, V5)
	MINUS(2, 2, 16); MINUS(4, 4, 18); TIMES(2, 2, 4); PLUS(0, 0, 2)
	NEXTROW
	MOVD R13, R10; PUT(R0, V0, V1)
	NEXTBLOCK
	RET

TEXT ·affineSIMD(SB), NOSPLIT, $0-49
	MOVD dst+0(FP), R0; MOVD x+8(FP), R1; MOVD scale+16(FP), R2; MOVD shift+24(FP), R3
	WIDTH(columns+40(FP))
	BLOCKS
	GET(R2, V16, V17); GET(R3, V18, V19)
	ROWS(rows+32(FP))
	GET(R1, V0, V1); TIMES(0, 0, 16); PLUS(0, 0, 18); PUT(R0, V0, V1)
	NEXTROW
	NEXTBLOCK
	RET

TEXT ·affine2SIMD(SB), NOSPLIT, $0-65
	MOVD dst+0(FP), R0; MOVD a+8(FP), R1; MOVD aScale+16(FP), R2
	MOVD b+24(FP), R3; MOVD bScale+32(FP), R4; MOVD shift+40(FP), R5
	WIDTH(columns+56(FP))
	BLOCKS
	GET(R2, V16, V17); GET(R4, V18, V19); GET(R5, V20, V21)
	ROWS(rows+48(FP))
	GET(R1, V0, V1); GET(R3, V2, V3)
	TIMES(0, 0, 16); TIMES(2, 2, 18); PLUS(0, 0, 2); PLUS(0, 0, 20)
	PUT(R0, V0, V1)
	NEXTROW
	NEXTBLOCK
	RET

// CORNERS does something to the four inputs of a pooling window: those of two rows, and their gradients.
#define CORNERS(DO, top, bottom, dTop, dBottom) \
	DO(top, dTop); ADD R12, R10; DO(top, dTop); MOVD R13, R10; \
	DO(bottom, dBottom); ADD R12, R10; DO(bottom, dBottom); MOVD R13, R10

// On a tie or NaN this keeps the best so far, like the twin.
#define CHALLENGE(x, unused) GET(x, V2, V3); GREATER(4, 2, 0); TAKE(0, 2, 4)

TEXT ·poolSIMD(SB), NOSPLIT, $0-45
	MOVD dst+0(FP), R0; MOVD top+8(FP), R1; MOVD bottom+16(FP), R2; MOVD pixels+24(FP), R11
	WIDTH(channels+32(FP))
	SPLAT(floor+40(FP), V16, V17)
window:
	BLOCKS
	EITHER(0, 16, 16)
	CORNERS(CHALLENGE, R1, R2, ZR, ZR)
	PUT(R0, V0, V1)
	NEXTBLOCK
	ADD R12, R0; ADD R12<<1, R1, R1; ADD R12<<1, R2, R2
	SUBS $1, R11; BNE window
	RET

// 0 is the pooled value, and 2 the gradient that no input has claimed yet.
#define CLAIM(x, dx) GET(x, V4, V5); EQUAL(4, 4, 0); WHERE(6, 2, 4); UNLESS(2, 2, 4); PUT(dx, V6, V7)

TEXT ·unpoolSIMD(SB), NOSPLIT, $0-69
	MOVD dTop+0(FP), R0; MOVD dBottom+8(FP), R1; MOVD top+16(FP), R2; MOVD bottom+24(FP), R3
	MOVD y+32(FP), R4; MOVD dy+40(FP), R5; MOVD pixels+48(FP), R11
	WIDTH(channels+56(FP))
	SPLAT(floor+64(FP), V16, V17)
window:
	BLOCKS
	GET(R4, V0, V1); GET(R5, V2, V3)
	GREATER(4, 0, 16); WHERE(2, 2, 4)
	CORNERS(CLAIM, R2, R3, R0, R1)
	NEXTBLOCK
	ADD R12<<1, R0, R0; ADD R12<<1, R1, R1; ADD R12<<1, R2, R2; ADD R12<<1, R3, R3; ADD R12, R4; ADD R12, R5
	SUBS $1, R11; BNE window
	RET

// TURN transposes the 4×4 block in a to d into w to z.
#define TURN(a, b, c, d, w, x, y, z) \
	VTRN1 b.S4, a.S4, V24.S4; VTRN2 b.S4, a.S4, V25.S4; VTRN1 d.S4, c.S4, V26.S4; VTRN2 d.S4, c.S4, V27.S4; \
	VTRN1 V26.D2, V24.D2, w.D2; VTRN1 V27.D2, V25.D2, x.D2; VTRN2 V26.D2, V24.D2, y.D2; VTRN2 V27.D2, V25.D2, z.D2
#define READ(lo, hi)  VLD1.P (R3)(R6), [lo.S4, hi.S4]
#define WRITE(lo, hi) VST1.P [lo.S4, hi.S4], (R4)(R5)
#define FOURCOLUMNS   WRITE(V16, V17); WRITE(V18, V19); WRITE(V20, V21); WRITE(V22, V23)

// Eight rows of src become eight columns of dst, an 8×8 block at a time.
TEXT ·transposeSIMD(SB), NOSPLIT, $0-40
	MOVD dst+0(FP), R0; MOVD src+8(FP), R1; MOVD dstStride+16(FP), R2; MOVD srcStride+24(FP), R6
	WIDTH(columns+32(FP))
	LSL $2, R2, R5; LSL $2, R6
	BLOCKS
	ADD R13, R1, R3
	MADD R13, R0, R2, R4
	READ(V0, V1); READ(V2, V3); READ(V4, V5); READ(V6, V7); READ(V8, V9); READ(V10, V11); READ(V12, V13); READ(V14, V15)
	TURN(V0, V2, V4, V6, V16, V18, V20, V22); TURN(V8, V10, V12, V14, V17, V19, V21, V23); FOURCOLUMNS
	TURN(V1, V3, V5, V7, V16, V18, V20, V22); TURN(V9, V11, V13, V15, V17, V19, V21, V23); FOURCOLUMNS
	NEXTBLOCK
	RET
