// Go's assembler lacks NEON's float arithmetic, so these macros encode it. Each works on
// eight floats: a number d stands for the registers Vd and Vd+1. The destination comes first.

#define PAIR(code, d, a, b) \
	WORD $(code | b<<16 | a<<5 | d); \
	WORD $(code | (b+1)<<16 | (a+1)<<5 | (d+1))

#define PLUS(d, a, b)    PAIR(0x4e20d400, d, a, b) // FADD
#define MINUS(d, a, b)   PAIR(0x4ea0d400, d, a, b) // FSUB
#define TIMES(d, a, b)   PAIR(0x6e20dc00, d, a, b) // FMUL
#define OVER(d, a, b)    PAIR(0x6e20fc00, d, a, b) // FDIV
#define GREATER(d, a, b) PAIR(0x6ea0e400, d, a, b) // FCMGT: a mask
#define EQUAL(d, a, b)   PAIR(0x4e20e400, d, a, b) // FCMEQ: a mask
#define WHERE(d, a, m)   PAIR(0x4e201c00, d, a, m) // AND
#define UNLESS(d, a, m)  PAIR(0x4e601c00, d, a, m) // BIC
#define EITHER(d, a, b)  PAIR(0x4ea01c00, d, a, b) // ORR
#define TAKE(d, a, m)    PAIR(0x6ea01c00, d, a, m) // BIT: d becomes a where m is set
#define ZERO(d)          PAIR(0x6e201c00, d, d, d) // EOR
#define ROOT(d, a)       WORD $(0x6ea1f800 | a<<5 | d); WORD $(0x6ea1f800 | (a+1)<<5 | (d+1)) // FSQRT

// The rest name both registers. R9 is scratch, and R10 is the current offset in bytes.

#define SPLAT(argument, lo, hi) MOVWU argument, R9; VDUP R9, lo.S4; VDUP R9, hi.S4
#define GET(base, lo, hi)       ADD R10, base, R9; VLD1 (R9), [lo.S4, hi.S4]
#define PUT(base, lo, hi)       ADD R10, base, R9; VST1 [lo.S4, hi.S4], (R9)

// VECTORS and NEXTVECTOR loop over n floats, a positive multiple of eight. They use R11.
#define VECTORS(n) MOVD n, R11; MOVD ZR, R10; vector:
#define NEXTVECTOR ADD $32, R10; SUBS $8, R11; BNE vector

// BLOCKS and NEXTBLOCK loop over blocks of eight columns, of a row that has R12 bytes. R13 is the
// block's offset. The last block is moved left to fit, so it may repeat some columns. They use R14.
#define BLOCKS    MOVD ZR, R13; SUB $32, R12, R14; block: CMP R14, R13; CSEL GT, R14, R13, R13; MOVD R13, R10
#define NEXTBLOCK ADD $32, R13; CMP R12, R13; BLT block

// ROWS and NEXTROW loop down a block. They use R11.
#define ROWS(rows) MOVD rows, R11; row:
#define NEXTROW    ADD R12, R10; SUBS $1, R11; BNE row
