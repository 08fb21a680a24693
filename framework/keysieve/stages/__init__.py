"""The cached stages that every task shares: detect, assign words, fit and select."""
