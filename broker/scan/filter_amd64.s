#include "go_asm.h"
#include "textflag.h"

#define SPLAT(value, x, y) \
	MOVL         value, AX \
	VMOVD        AX, x     \
	VPBROADCASTD x, y

// PROBE tests the eight grams at offset, offset+4, ... of the block, and leaves
// each answer in the sign bit of a lane of out.
#define PROBE(offset, out) \
	VPAND      offset(SI)(BX*1), Y12, Y0 \
	VPMULLD    Y13, Y0, Y0               \
	VPSRLD     $19, Y0, Y1               \
	VPCMPEQD   Y2, Y2, Y2                \
	VPXOR      Y3, Y3, Y3                \
	VPGATHERDD Y2, (R8)(Y1*4), Y3        \
	VPSRLD     $14, Y0, Y1               \
	VPSRLD     $9, Y0, Y0                \
	VPAND      Y14, Y1, Y1               \
	VPAND      Y14, Y0, Y0               \
	VPSLLVD    Y1, Y3, Y1                \
	VPSLLVD    Y0, Y3, Y0                \
	VPAND      Y0, Y1, out

// func probeAVX2(words *[8192]uint32, text []byte, found *[probeBatch]uint64) int
TEXT ·probeAVX2(SB), NOSPLIT, $0-48
	MOVQ words+0(FP), R8
	MOVQ text_base+8(FP), SI
	MOVQ text_len+16(FP), R9
	MOVQ found+32(FP), DI
	SUBQ $(const_probeBlock+2), R9 // the last offset at which a block fits
	SPLAT($const_fold, X12, Y12)
	SPLAT($const_multiplier, X13, Y13)
	SPLAT($31, X14, Y14)
	XORQ BX, BX                    // offset
	XORQ CX, CX                    // entries stored

block:
	PREFETCHT0 2048(SI)(BX*1)
	PROBE(0, Y4)
	PROBE(2, Y5)

	// Interleave the answers, so that a bit's number is its position plus one.
	VPSRLD    $16, Y4, Y4
	VPBLENDW  $0xaa, Y5, Y4, Y4
	VPMOVMSKB Y4, AX
	SHRL      $1, AX
	ANDL      $0x55555555, AX

	// Store the entry always, and keep it only if the mask is not zero.
	MOVL AX, (DI)(CX*8)
	MOVL BX, 4(DI)(CX*8)
	NEGL AX
	ADCQ $0, CX

	ADDQ $const_probeBlock, BX
	CMPQ BX, R9
	JLE  block

	VZEROUPPER
	MOVQ CX, ret+40(FP)
	RET
