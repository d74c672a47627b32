"""What wraps a method and returns its result: choosing one, mixed sequences, and chunks."""
