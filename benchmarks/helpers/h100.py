"""What is assumed of TSM ResNet-50 at 8x224x224 on one H100. None of it is measured."""

CORES = 16
PASS_SECONDS = 0.003  # 66 GFLOP at 22 TFLOPS, which is a third of the card's float32 peak
SEGMENTING_SECONDS = 0.03  # DINOv2-small on 8 frames, and the regions that its worker then finds on a core
