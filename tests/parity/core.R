# Makes core.json. From the project's root: Rscript tests/parity/core.R
suppressMessages({library(rms); library(logistf); library(jsonlite)})
options(warn = -1)
d <- read.csv("rmsx/datasets/pbc.csv", na.strings = "")
d$sex <- factor(d$sex, c("m", "f"))
d$w <- 1 + d$id %% 3
d$third <- floor(3 * d$albumin)
d <- d[!is.na(d$stage), ]
new <- d[c(2, 30, 77), ]
right <- "~ rcs(age,3) + log(bili) + sex + edema"
formula_for <- function(outcome) as.formula(paste(outcome, right))
described <- function(fit, ...) {
  list(coef = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit, intercepts = "all"))))[seq_along(coef(fit))],
       lp = unname(predict(fit, new)), stats = as.list(fit$stats), ...)
}
validated <- function(fit, ...) {
  set.seed(7)
  v <- unclass(rms::validate(fit, B = 25, ...))
  lapply(split(v[, c("index.orig", "training", "test", "Lower", "Upper")], rownames(v)), unname)
}
calibrated <- function(fit) {
  set.seed(7)
  k <- unclass(calibrate(fit, B = 25))
  list(predicted = k[, "predy"], apparent = k[, "calibrated.orig"], corrected = k[, "calibrated.corrected"])
}
out <- list()

fit <- ols(formula_for("albumin"), d, x = TRUE, y = TRUE)
limits <- predict(fit, new, conf.int = 0.9)
out$ols <- described(fit, validate = validated(fit), calibrate = calibrated(fit), loglik = as.numeric(logLik(fit)),
                     lower = unname(limits$lower))
fit <- ols(formula_for("albumin"), d, weights = w)
out$weighted_ols <- described(fit)

fit <- lrm(formula_for("status"), d, x = TRUE, y = TRUE)
out$lrm <- described(fit, validate = validated(fit), calibrate = calibrated(fit), aic = AIC(fit))
out$lrm_by_group <- validated(fit, group = d$status)
out$weighted_lrm <- described(lrm(formula_for("status"), d, weights = w))
out$offset_lrm <- described(lrm(status ~ age + offset(log(bili)), d))

fit <- lrm(formula_for("stage"), d, x = TRUE, y = TRUE)
out$ordinal <- described(fit, validate = validated(fit), each = unname(predict(fit, new, type = "fitted.ind")),
                         mean = unname(predict(fit, new, type = "mean")))

for (link in c("logistic", "probit", "loglog", "cloglog", "cauchit")) {
  fit <- do.call(orm, list(formula_for("third"), d, family = link, x = TRUE, y = TRUE, eps = 1e-10, gradtol = 1e-8))
  lp <- predict(fit, new)
  mean <- Mean(fit)(lp, X = predict(fit, new, type = "x"), conf.int = 0.95)
  out[[paste0("orm_", link)]] <- described(fit, mean = as.numeric(mean), lower = as.numeric(attr(mean, "limits")$lower),
                                           median = unname(Quantile(fit)(0.5, lp)))
}
out$orm_logistic$validate <- validated(orm(formula_for("third"), d, x = TRUE, y = TRUE))

for (ties in c("efron", "breslow")) {
  fit <- cph(formula_for("Surv(ceiling(time), status)"), d, method = ties, x = TRUE, y = TRUE, eps = 1e-10)
  curve <- survest(fit, new, times = 5)
  out[[ties]] <- described(fit, validate = validated(fit, eps = 1e-10), survival = unname(curve$surv),
                           lower = unname(curve$lower), upper = unname(curve$upper))
}
out$weighted_cph <- described(cph(formula_for("Surv(ceiling(time), status)"), d, weights = w, eps = 1e-10))

for (dist in c("weibull", "exponential", "lognormal", "loglogistic", "gaussian", "logistic")) {
  fit <- psm(formula_for("Surv(time, status)"), d, dist = dist, x = TRUE, y = TRUE)
  lp <- predict(fit, new)
  out[[dist]] <- described(fit, loglik = fit$loglik[2], survival = unname(Survival(fit)(5, lp)),
                           median = as.numeric(Quantile(fit)(0.5, lp)), mean = unname(Mean(fit)(lp)))
}
out$weibull$validate <- validated(psm(formula_for("Surv(time, status)"), d, x = TRUE, y = TRUE))

d$marker <- as.numeric(d$status == 1 & d$id %% 10 == 0)
fit <- logistf(status ~ age + marker, d, control = logistf.control(maxit = 200, xconv = 1e-10, gconv = 1e-10))
out$firth <- list(coef = unname(coef(fit)), p = unname(fit$prob))

set.seed(-42)
out$draws <- list(small = sample(10, 5, replace = TRUE), large = sample(100000, 5, replace = TRUE))
write_json(out, "tests/parity/core.json", digits = 10, auto_unbox = TRUE, na = "null")
