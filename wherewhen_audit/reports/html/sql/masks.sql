-- Each class's masks, and those that are left out of its mean mask or its shares.
from mask_coverage
