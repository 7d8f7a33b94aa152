-- The share of each class's masks on the actor, the object and the scene, beside their areas.
from mask_shares_by_class
