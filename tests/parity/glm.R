# Makes glm.json. Run from the project's folder: Rscript tests/parity/glm.R
suppressMessages({library(rms); library(quantreg); library(sandwich)})
d <- read.csv("rmsx/datasets/gbsg.csv")
d$w <- 1 + d$pid %% 3
tight <- glm.control(epsilon = 1e-14, maxit = 200)
first <- function(x) unname(head(x, 6))

describe_glm <- function(f, dispersion = NULL) list(
  coef = unname(coef(f)), se = unname(sqrt(diag(summary(f, dispersion = dispersion)$cov.scaled))),
  loglik = as.numeric(logLik(f)), aic = AIC(f), fitted = first(fitted(f)),
  ordinary = first(residuals(f, "response")), pearson = first(residuals(f, "pearson")),
  deviance = first(residuals(f, "deviance")), robust = unname(sqrt(diag(vcovHC(f, "HC0")))))
one <- function(formula, family, ...) describe_glm(glm(formula, family, d, control = tight, ...))
counts <- nodes ~ age + size_mm + hormon
amounts <- size_mm ~ age + log(nodes) + hormon
events <- status ~ age + log(nodes) + hormon
estimated <- MASS::glm.nb(counts, d, control = glm.control(epsilon = 1e-12, maxit = 200))

describe_rq <- function(f) list(coef = unname(coef(f)), se = unname(sqrt(diag(vcov(f)))),
                                g = f$stats[["g"]], mad = f$stats[["mad"]])
smooth <- time ~ rcs(age, 4) + log(nodes) + log(pgr + 1) + hormon

out <- list(
  poisson = one(status ~ age + log(nodes) + hormon + offset(log(time)), poisson),
  poisson_sqrt = one(counts, poisson("sqrt")),
  poisson_weighted = describe_glm(glm(counts, poisson, d, weights = w, control = tight)),
  logit = one(events, binomial), probit = one(events, binomial("probit")),
  cloglog = one(events, binomial("cloglog")), cauchit = one(events, binomial("cauchit")),
  log_binomial = one(status ~ age + hormon, binomial("log")),
  proportion = describe_glm(glm(I(pmin(nodes, 4 + w) / (4 + w)) ~ age + size_mm, binomial, d, weights = 4 + w,
                                control = tight)),
  gamma = one(amounts, Gamma), gamma_log = one(amounts, Gamma("log")),
  gaussian = one(amounts, gaussian), gaussian_log = one(amounts, gaussian("log")),
  gaussian_weighted = describe_glm(glm(amounts, gaussian, d, weights = w)),
  theta_given = describe_glm(glm(counts, MASS::negative.binomial(2), d, control = tight), dispersion = 1),
  theta_estimated = c(describe_glm(estimated), theta = estimated$theta, theta_se = estimated$SE.theta),
  median = describe_rq(Rq(smooth, data = d)),
  upper = describe_rq(Rq(smooth, tau = 0.9, data = d)),
  extreme = describe_rq(Rq(time ~ age + log(nodes), tau = 0.01, data = d)),
  weighted = describe_rq(Rq(smooth, tau = 0.25, data = d, weights = w)))
jsonlite::write_json(out, "tests/parity/glm.json", digits = 10, auto_unbox = TRUE)
