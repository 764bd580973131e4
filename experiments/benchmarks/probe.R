# Prints the seconds that R takes for "clm" or "missForest" on a table of IST.
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[2], stringsAsFactors = TRUE, na.strings = "")
elapsed <- function(work) system.time(work)[["elapsed"]]

if (arguments[1] == "clm") {
  library(ordinal)
  table <- subset(table, OCCODE %in% 1:4)
  table$y <- factor(table$OCCODE, levels = 4:1, ordered = TRUE)
  formula <- y ~ AGE + SEX + RSBP + RDELAY + RCONSC + RXASP
  seconds <- min(replicate(15, elapsed(vcov(clm(formula, data = table)))))
} else {
  library(missForest)
  set.seed(0)
  seconds <- elapsed(missForest(table))
}
cat("\n", seconds, "\n", sep = "")
