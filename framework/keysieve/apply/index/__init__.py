"""A thinned, searchable index of photographs, which can be changed without training again."""
