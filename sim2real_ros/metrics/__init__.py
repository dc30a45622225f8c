"""One definition per metric, and the verdicts drawn from them."""
