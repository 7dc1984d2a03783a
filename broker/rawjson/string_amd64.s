#include "textflag.h"

// A byte c follows a backslash in a common escape if it equals the entry for
// its low four bits in one of these two tables.
DATA escapes<>+0(SB)/8, $0x0000007400220001  // 2 is ", 4 is t
DATA escapes<>+8(SB)/8, $0x2f6e005c00000000  // c is \, e is n, f is /
DATA escapes<>+16(SB)/8, $0x0000000000720001 // 2 is r
DATA escapes<>+24(SB)/8, $0
GLOBL escapes<>(SB), RODATA|NOPTR, $32

#define SPLAT(value, x, y) \
	MOVL         value, AX \
	VMOVD        AX, x     \
	VPBROADCASTB x, y

// MASK joins the sign bits of Y2 and Y3 into 64 bits.
#define MASK(out) \
	VPMOVMSKB Y2, out \
	VPMOVMSKB Y3, AX  \
	SHLQ      $32, AX \
	ORQ       AX, out

#define COMMON(in, out) \
	VPSHUFB  in, Y13, out \
	VPSHUFB  in, Y14, Y4  \
	VPCMPEQB in, out, out \
	VPCMPEQB in, Y4, Y4   \
	VPOR     Y4, out, out

#define ENDS(in, out) \
	VPMINUB  in, Y12, out \
	VPCMPEQB in, out, out \
	VPCMPEQB in, Y10, Y4  \
	VPOR     Y4, out, out

// func skipPlainAVX2(data []byte, i int) int
TEXT ·skipPlainAVX2(SB), NOSPLIT, $0-40
	MOVQ           data_base+0(FP), SI
	MOVQ           data_len+8(FP), R8
	MOVQ           i+24(FP), BX
	SUBQ           $64, R8                  // the last position at which a block fits
	SPLAT($0x22, X10, Y10)
	SPLAT($0x5c, X11, Y11)
	SPLAT($0x1f, X12, Y12)
	VBROADCASTI128 escapes<>+0(SB), Y13
	VBROADCASTI128 escapes<>+16(SB), Y14
	MOVQ           $0xaaaaaaaaaaaaaaaa, R9
	XORQ           R10, R10                 // 1 if the block starts with an escaped byte

block:
	VMOVDQU  (SI)(BX*1), Y0
	VMOVDQU  32(SI)(BX*1), Y1
	VPCMPEQB Y0, Y11, Y2
	VPCMPEQB Y1, Y11, Y3
	MASK(CX)                                // backslashes
	ENDS(Y0, Y2)
	ENDS(Y1, Y3)
	MASK(DX)                                // quotes and control characters
	COMMON(Y0, Y2)
	COMMON(Y1, Y3)
	MASK(DI)

	// Find the escaped bytes. Subtracting each run of backslashes from the same
	// run moved up by one, over alternating bits, leaves a pattern that marks
	// every second one of them and the byte after an odd run.
	MOVQ R10, R11
	NOTQ R11
	ANDQ CX, R11                            // backslashes that may start an escape
	LEAQ (R11)(R11*1), R12
	ORQ  R9, R12
	SUBQ R11, R12
	XORQ R9, R12
	MOVQ CX, R13
	ANDQ R12, R13                           // backslashes that do start one
	ORQ  R10, CX
	XORQ CX, R12                            // escaped bytes

	// Stop at a quote or control character that is not escaped, and at an
	// escaped byte that is not a common one.
	NOTQ DI
	XORQ DX, DI
	ANDQ R12, DI
	XORQ DX, DI
	JNZ  stop

	SHRQ $63, R13
	MOVQ R13, R10
	ADDQ $64, BX
	CMPQ BX, R8
	JLE  block
	SUBQ R10, BX
	JMP  done

stop:
	BSFQ DI, AX
	BTQ  AX, R12
	SBBQ $0, BX                             // back to the backslash
	ADDQ AX, BX

done:
	VZEROUPPER
	MOVQ BX, ret+32(FP)
	RET
