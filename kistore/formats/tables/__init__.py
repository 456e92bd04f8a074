"""CSV as people save it: any separator, decimal commas, titles, blank rows and padding."""
