"""The colours of every figure and of the report. The two hues are Okabe and Ito's, chosen for colour-blind readers."""

APPEARANCE = "#d55e00"
MOTION = "#0072b2"
MASK_OUTLINE = "#ffc247"
INK = "#1d2127"
MUTED = "#5d6570"
FAINT = "#c4cad1"
