"""The engines that generate completions. Each is imported only when it is chosen."""
