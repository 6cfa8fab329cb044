# Writes design.json: Hmisc's default knots on awkward values, and rms's design columns.
suppressMessages({library(rms); library(jsonlite)})
set.seed(1)
draws <- list(
  function(n) round(rnorm(n), 3), function(n) rpois(n, 3), function(n) rnbinom(n, .4, mu = 3),
  function(n) pmax(0, round(rnorm(n, .5), 3)), function(n) pmin(0, round(rnorm(n, -.5), 3)),
  function(n) pmin(1, pmax(0, round(rnorm(n, .5), 3))), function(n) sample(6, n, TRUE))
knots <- list()
for (draw in draws) for (n in c(30, 99, 100, 250)) {
  x <- draw(n)
  found <- lapply(3:7, function(k) suppressWarnings(rcspline.eval(x, nk = k, knots.only = TRUE)))
  knots[[length(knots) + 1]] <- list(x = x, knots = found)
}
n <- 40
d <- data.frame(y = round(rnorm(n), 2), x = round(runif(n, 1, 9), 2), z = round(runif(n, 1, 5), 2),
                g = rep_len(c("a", "b", "c"), n), h = rep_len(c("u", "v"), n), s = sample(c(1, 2, 4, 7), n, TRUE))
formulas <- c("y ~ rcs(x) + lsp(z, c(2, 3)) + g + scored(s)", "y ~ pol(x, 3) + log(z + 1) + catg(s)",
              "y ~ rcs(x, 4) * rcs(z, 3)", "y ~ rcs(x, 4) + rcs(z, 4) + rcs(x, 4) %ia% rcs(z, 4) + h",
              "y ~ g + rcs(z, 4) + g %ia% rcs(z, 4)", "y ~ rcs(x, 3) + rcs(z, 3) + x %ia% z",
              "y ~ x * g * h", "y ~ g + x + x:g")
designs <- lapply(formulas, function(f) {
  fit <- ols(as.formula(f), d, x = TRUE)
  list(formula = f, names = names(coef(fit))[-1], x = unname(t(unclass(fit$x))))
})
write_json(list(knots = knots, data = as.list(d), designs = designs), "design.json", digits = 12, auto_unbox = TRUE)
