# What the first release's docs show of the command line.
# It runs in a copy of the digit classifier's folder.
set -eu
exec 3>&1 >/dev/null

tiercel convert digits.onnx
tiercel convert digits.onnx half.tier --precision fp16
tiercel convert digits.onnx half.tier --precision fp16 --repair samples/*.png
tiercel convert digits.onnx plain.tier --no-optimize --freeze-defaults
tiercel quantize digits.onnx --samples samples/ --mean 0 --std 1
tiercel quantize digits.onnx --method dynamic-int8 --test-samples samples/ -o dynamic.tier
tiercel quantize digits.onnx --method int4 -o small.tier

tiercel run digits.tier samples/*.png --labels labels.txt --top 1
tiercel run digits.tier input=samples/seven.png -o outputs.npz -o logits=logits.npy --verify-weights
tiercel bench digits.tier --dim batch=1 --threads 2 --runs 3 --profile --trace trace.json
tiercel bench digits.tier --shape input=2x1x8x8 --seconds 0.01 --json
tiercel inspect digits.onnx
tiercel check digits.onnx
tiercel diff digits.onnx samples/seven.png

for model in digits.tier plain.tier digits.int8.tier dynamic.tier small.tier; do
  tiercel run $model samples/seven.png --labels labels.txt --top 1 --json \
    --resize 8 --crop 8 --filter bicubic | grep -o '"label": "[a-z]*"' >&3
done
tiercel run absent.tier 2>/dev/null || echo "a missing file: $?" >&3
tiercel run 2>/dev/null || echo "a wrong command line: $?" >&3
