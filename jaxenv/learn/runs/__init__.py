"""Training that leaves a folder, which can be evaluated and resumed."""
