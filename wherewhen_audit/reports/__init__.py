"""The HTML report, figures and table exports."""
