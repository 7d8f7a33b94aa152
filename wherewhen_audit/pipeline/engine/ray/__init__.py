"""The Ray runner. Nothing else imports Ray."""
