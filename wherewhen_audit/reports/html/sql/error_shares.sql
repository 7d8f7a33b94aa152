-- The share of the model's errors that each shortcut explains.
from error_shares
