"""What `check` and `import` find out by short simulations."""
