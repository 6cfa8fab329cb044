# Writes imputation.json. Run from the repository's root: Rscript tests/parity/imputation.R
suppressMessages({library(rms); library(survival); library(mice); library(jsonlite)})
d <- read.csv("rmsx/datasets/lung.csv")
d <- d[!is.na(d$ph.ecog), ]
row <- seq_len(nrow(d))
frames <- lapply(c(3, 5, 7, 11, 13), function(k) {
  transform(d, meal = ifelse(is.na(meal.cal), 400 + (row * k * 37) %% 1100, meal.cal) / 100,
            loss = ifelse(is.na(wt.loss), (row * k) %% 30, wt.loss))
})
right <- "age + ph.ecog + meal + loss"
pooled <- function(fitter, left) {
  fits <- function(right) as.mira(lapply(frames, function(f) fitter(as.formula(paste(left, "~", right)), f)))
  whole <- fits(right)
  p <- pool(whole)$pooled
  d1 <- D1(whole, fits("age + ph.ecog"), dfcom = p$dfcom[1])$result
  list(coef = p$estimate, se = sqrt(p$t), df = p$df, fmi = p$fmi, p = summary(pool(whole))$p.value,
       d1_f = d1[1], d1_p = d1[4])
}
logistic <- function(f, d) glm(f, binomial, d, control = list(epsilon = 1e-12))
out <- list(ols = pooled(lm, "log(time)"), lrm = pooled(logistic, "status"),
            cph = pooled(coxph, "Surv(time, status)"))

# Meng and Rubin's likelihood ratio, and the baseline at the pooled slopes, from R's own likelihoods.
x <- lapply(frames, function(f) model.matrix(as.formula(paste("~", right)), f))
deviance_at <- function(x, b) -2 * sum(dbinom(d$status, 1, plogis(x %*% b), log = TRUE))
null <- logistic(status ~ 1, d)$deviance
own <- mean(sapply(frames, function(f) null - logistic(as.formula(paste("status ~", right)), f)$deviance))
at_pooled <- null - mean(sapply(x, deviance_at, out$lrm$coef))
out$lr <- at_pooled / (1 + 6 / (4 * 4) * (own - at_pooled))
patient <- data.frame(age = 60, ph.ecog = 1, meal = 9, loss = 5)
out$survival <- exp(-mean(sapply(frames, function(f) {
  held <- coxph(Surv(time, status) ~ age + ph.ecog + meal + loss, f, init = out$cph$coef, iter.max = 0, model = TRUE)
  summary(survfit(held, patient), times = 1)$cumhaz
})))
curve <- survfit(Surv(time, status) ~ 1, d)
out$nelson_aalen <- head(curve$cumhaz[match(d$time, curve$time)], 8)
write_json(out, "tests/parity/imputation.json", digits = NA, auto_unbox = TRUE)
