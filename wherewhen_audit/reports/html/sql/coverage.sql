-- Clips planned, screened, explained and failed.
from coverage
