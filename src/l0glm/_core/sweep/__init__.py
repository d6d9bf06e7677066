"""The deviance's quadratic model, and what each move would gain in it."""
