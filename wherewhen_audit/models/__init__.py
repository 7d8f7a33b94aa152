"""Video classifiers behind one interface."""
