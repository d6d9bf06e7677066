# One exact search by BIC, for exact.py: Rscript exact_peer.R data.csv family
# Prints "start", and then its CPU seconds and the selected columns, counted from 0.
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1], header = FALSE)
names(data) <- c("y", paste0("x", seq_len(ncol(data) - 1) - 1))
is_linear <- arguments[2] == "gaussian"
library(if (is_linear) "lmSubsets" else "BranchGLM", character.only = TRUE)
X <- as.matrix(data[-1])
cat("start\n")
flush(stdout())
seconds <- system.time(
  best <- if (is_linear) {
    lmSelect(X, y = data$y, penalty = "BIC")
  } else {
    VariableSelection(y ~ ., data, "binomial", "logit", metric = "BIC", showprogress = FALSE)
  },
  gcFirst = FALSE
)
chosen <- if (is_linear) variable.names(best) else rownames(coef(best))[coef(best) != 0]
cat(sum(seconds[1:2]), sub("x", "", grep("^x", chosen, value = TRUE)), "\n")
