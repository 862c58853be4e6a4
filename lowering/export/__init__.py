"""What the writers of model files share: ops in terms of simpler ones, warnings and refusals."""
