"""The verdicts that a class can get, from the one that matters most."""

VERDICTS = ("appearance", "mixed", "inconclusive", "motion", "not_learned", "too_few_clips")

# The values of the column `cause`, as a reader sees them.
CAUSES = {
    "fixed_region": "a fixed spot",
    "coarse_context": "colour or quality",
    "source": "the scene",
    "object": "an object",
    "unclear": "unclear",
}
