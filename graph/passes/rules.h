#pragma once

#include "graph/ir/graph.h"
#include "graph/passes/rewriter.h"

// The rules. Each looks at one node, whose inputs the rules have already been over, and returns
// whether it changed the graph. optimizer.cc names them and assigns them to phases.

namespace tiercel::graph {

// ---- folding.cc ----

// Makes a node again once more is known of its inputs.
bool RefineFacts(Rewriter& r, Node& node);
// A tensor whose contents are tracked becomes a constant or one ShapeExpr.
bool FoldShapes(Rewriter& r, Node& node);
// Leaves 8-bit weights as they are, so that an integer GEMM can take them.
bool FoldConstants(Rewriter& r, Node& node);
// Folds the 8-bit weights that no GEMM took.
bool DequantizeWeights(Rewriter& r, Node& node);
// CSE: replaces a node by an earlier one with the same operator and inputs.
bool EliminateCommonSubexpression(Rewriter& r, Node& node);

// ---- control_flow.cc ----

bool InlineIf(Rewriter& r, Node& node);
// Drops captures that are constant, repeated or unused, and results that are unused.
bool TrimRegions(Rewriter& r, Node& node);

// ---- arithmetic.cc ----

bool SplitMap(Rewriter& r, Node& node);
// Map(Broadcast(x)) becomes Broadcast(Map(x)). A uniform constant counts as a Broadcast.
bool SinkBroadcast(Rewriter& r, Node& node);
bool SimplifyArithmetic(Rewriter& r, Node& node);
// Ends in a Cast a 16-bit addition that is meant to round, since nothing else rounds for certain.
bool RoundSum(Rewriter& r, Node& node);

// ---- views.cc ----

// Drops a movement that changes nothing.
bool DropIdentity(Rewriter& r, Node& node);
// Shortens a chain of Reshapes and Transposes, or of Broadcasts.
bool MergeViews(Rewriter& r, Node& node);

// ---- indexing.cc ----

// A Gather of evenly spaced indices becomes a view.
bool GatherAsView(Rewriter& r, Node& node);
// A table whose Transpose is a MatMul's weights is looked up in those, and so is stored once.
bool ShareTable(Rewriter& r, Node& node);
// Decides a comparison of such indices with a bound.
bool CompareIndices(Rewriter& r, Node& node);

// ---- slices.cc ----

// Slices a node's inputs rather than its output, so that it computes only what is kept.
bool HoistSlice(Rewriter& r, Node& node);
// Map(Concat(constants, x), constants) becomes Concat(constants, Map(x, constants)).
bool SinkConcat(Rewriter& r, Node& node);

// ---- concats.cc ----

// Concat(a, b, c) takes an earlier Concat(a, b) as one part, so that the two can share memory.
bool NestConcat(Rewriter& r, Node& node);

// ---- channels.cc ----

// Rounds a Conv's channels up to a multiple of 8, if only another Conv or a Transpose reads them.
bool PadChannels(Rewriter& r, Node& node);

// ---- upsampling.cc ----

// Gathers that repeat pixels along several axes become one Broadcast, and so one copy.
bool MergeRepeats(Rewriter& r, Node& node);
// A Map after a transposed convolution or a pixel shuffle does the interleaving too.
bool MapWhileShuffling(Rewriter& r, Node& node);

// ---- activations.cc, norms.cc, attention.cc ----

bool RecognizeActivation(Rewriter& r, Node& node);
// Step by step, the formula rounds the logarithm of a probability near 1 to zero.
bool RecognizeLogSoftmax(Rewriter& r, Node& node);
bool RecognizeNorm(Rewriter& r, Node& node);
// Takes a following constant scale or bias into a Norm.
bool AbsorbNormAffine(Rewriter& r, Node& node);
// Drops casts to float32 and back around a Norm or Softmax, which computes in float32 anyway.
bool DropWidening(Rewriter& r, Node& node);
bool RecognizeAttention(Rewriter& r, Node& node);

// ---- scores.cc ----

// Keeps the float16 scores of an attention that was not recognised in float32, as Attention does.
bool WidenScores(Rewriter& r, Node& node);

// ---- attention_operands.cc ----

// Reads keys and values before their heads are repeated.
bool ShareHeads(Rewriter& r, Node& node);
// Reads a mask before it is broadcast, and drops one of zeros.
bool ShrinkMask(Rewriter& r, Node& node);
// Takes the causal order out of a mask, where that changes no row.
bool RecognizeCausal(Rewriter& r, Node& node);

// ---- rotary.cc ----

// A Concat that exchanges the halves of a last dimension becomes a view and a Map.
bool SwapHalves(Rewriter& r, Node& node);
// Splits a Map's last dimension like that of the Map before it, so that the two can fuse.
bool FuseHalves(Rewriter& r, Node& node);

// ---- quantized.cc ----

// (Cast(bytes) + constant) * constant, as some models spell it, becomes Dequantize.
bool RecognizeDequantize(Rewriter& r, Node& node);
// Moves or max-pools 8-bit values before they are dequantized.
bool SinkDequantize(Rewriter& r, Node& node);
// Quantizing what was dequantized with the same parameters changes nothing.
bool CancelRequantize(Rewriter& r, Node& node);
// int8 with a zero point of -128 becomes uint8 with none, so that convolutions pad it with zeros.
bool DropSign(Rewriter& r, Node& node);
// Quantizes the result of an Attention or a Norm before its Reshape, so that the two form a group.
bool HoistQuantize(Rewriter& r, Node& node);

// ---- quantized_gemm.cc ----

// A MatMul or Conv of dequantized operands multiplies the 8-bit values.
bool MultiplyQuantized(Rewriter& r, Node& node);
// Such MatMuls of one input, with epilogues of one form, become one, and Slices.
bool MergeQuantizedSiblings(Rewriter& r, Node& node);

// ---- windows.cc ----

// A Conv or Pool does the padding of the Pad before it.
bool AbsorbPad(Rewriter& r, Node& node);

// ---- layout.cc ----

// Moves Transposes below a node, toward the ones that cancel them.
bool SinkTranspose(Rewriter& r, Node& node);
// Lets a Map write in the order that the Conv or Pool after it reads.
bool HoistTranspose(Rewriter& r, Node& node);

// ---- weights.cc ----

// Takes a constant scale after a MatMul or Conv into its weights, and joins its biases. This is
// what folds a BatchNorm.
bool FoldIntoWeights(Rewriter& r, Node& node);
// MatMuls of one input by constant weights become one, and Slices.
bool MergeSiblings(Rewriter& r, Node& node);

// ---- epilogues.cc ----

// Takes in what fits the standard epilogue of a float GEMM, or the extended one of a dense layer.
bool FuseEpilogue(Rewriter& r, Node& node);
// Takes in all that follows an 8-bit GEMM.
bool FuseIntegerEpilogue(Rewriter& r, Node& node);

// ---- fusion.cc ----

// Also turns constants of rank 0 into immediates.
bool FuseMaps(Rewriter& r, Node& node);
// Moves a Map below the views that keep it from the next Map.
bool SinkMap(Rewriter& r, Node& node);

}  // namespace tiercel::graph
