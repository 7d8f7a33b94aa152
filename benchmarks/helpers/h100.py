"""The costs of TSM ResNet-50 at 8x224x224 on one H100, rounded up. benchmarks/README.md has the measurements."""

CORES = 16
PASS_SECONDS = 0.003  # in float32, in a batch of 32
SEGMENTING_SECONDS = 0.03  # DINOv2-small on 8 frames, and the regions that its worker then finds on a core
