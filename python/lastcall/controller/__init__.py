"""The controller: it watches pods, and finishes the ones that fall due."""
