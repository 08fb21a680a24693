"""The cached stages that both tasks share: detect, assign words, fit and select."""
