# Makes sample_size.json: Rscript tests/parity/sample_size.R
library(pmsampsize)
library(jsonlite)

case <- function(outcome, arguments, ...) {
  capture.output(result <- pmsampsize(type = substr(outcome, 1, 1), ...))
  list(outcome = outcome, arguments = arguments, n = result$sample_size,
       criteria = unname(head(result$results_table[, "Samp_size"], -1)),
       r2 = unname(result$results_table[1, 4]))
}
rows <- function(grid, f) lapply(seq_len(nrow(grid)), function(i) f(as.list(grid[i, ])))

cases <- c(
  rows(expand.grid(r2 = c(0.05, 0.15, 0.288), parameters = c(3, 24), prevalence = c(0.06, 0.174, 0.5)),
       function(a) case("binary", a, csrsquared = a$r2, parameters = a$parameters, prevalence = a$prevalence)),
  rows(expand.grid(nagelkerke = c(0.15, 0.4), parameters = 12, prevalence = 0.2, shrinkage = c(0.85, 0.95)),
       function(a) case("binary", a, nagrsquared = a$nagelkerke, parameters = 12, prevalence = 0.2,
                        shrinkage = a$shrinkage)),
  rows(expand.grid(c = c(0.7, 0.89), parameters = 24, prevalence = c(0.174, 0.4)),
       function(a) case("binary", a, cstatistic = a$c, parameters = 24, prevalence = a$prevalence)),
  rows(expand.grid(r2 = c(0.051, 0.2, 0.4), parameters = c(10, 30), rate = c(0.065, 0.2), time = 2,
                   mean_follow_up = c(2.07, 4)),
       function(a) case("survival", a, csrsquared = a$r2, parameters = a$parameters, rate = a$rate,
                        timepoint = 2, meanfup = a$mean_follow_up)),
  rows(expand.grid(r2 = c(0.1, 0.2, 0.5, 0.7), parameters = c(4, 25, 60), mean = 1.9, sd = 0.6),
       function(a) case("continuous", a, rsquared = a$r2, parameters = a$parameters, intercept = 1.9, sd = 0.6))
)
writeLines(c("[", paste(sapply(cases, toJSON, auto_unbox = TRUE, digits = NA), collapse = ",\n"), "]"),
           "tests/parity/sample_size.json")
