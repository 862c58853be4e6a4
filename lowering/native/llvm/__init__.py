"""The loop form as LLVM text. It chooses instructions, and nothing else."""
