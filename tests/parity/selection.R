# Writes selection.json from rms, survival and glmnet. Run from the project's root:
#   Rscript tests/parity/selection.R
suppressMessages({library(rms); library(survival); library(glmnet)})

d <- read.csv("rmsx/datasets/gbsg.csv")
d$size <- factor(d$size, c("<=20", "20-50", ">50"))
d$grade <- factor(d$grade)
d$y <- d$status
right <- "rcs(age,4) + size + grade + nodes + log(er + 1) + meno + hormon"
outcomes <- c(ols = "log(pgr + 1)", lrm = "y", cph = "Surv(time, status)", psm = "Surv(time, status)")
fitted <- function(fitter, ...) {
  more <- switch(fitter, cph = list(eps = 1e-10), lrm = list(eps = 1e-10), list())
  formula <- as.formula(paste(outcomes[fitter], "~", right))
  do.call(fitter, c(list(formula, d, x = TRUE, y = TRUE, ...), more))
}
fits <- sapply(names(outcomes), fitted, simplify = FALSE)

rules <- list(list(), list(type = "individual"), list(rule = "p", sls = 0.001), list(aics = 1000),
              list(rule = "p", type = "individual", sls = 0.02), list(k.aic = 6))
stepdown <- lapply(fits, function(fit) lapply(rules, function(rule) {
  found <- do.call(fastbw, c(list(fit), rule))$result
  list(rule = rule, deleted = I(as.character(rownames(found))), chi2 = I(as.numeric(found[, 1])))
}))

invisible(capture.output({
  set.seed(3)
  validated <- validate(fits$lrm, B = 30, bw = TRUE, rule = "p", type = "individual", sls = 0.1)
}))

ridge <- lapply(list(ols = fitted("ols", penalty = 25), lrm = fitted("lrm", penalty = 25)), function(fit)
  list(coef = coef(fit), se = sqrt(diag(vcov(fit))), df = fit$stats["d.f."]))
cox_ridge <- coxph(Surv(time, status) ~ ridge(age, nodes, pgr, theta = 25), d, eps = 1e-11, toler.chol = 1e-13)
ridge$cph <- list(coef = coef(cox_ridge), se = sqrt(diag(cox_ridge$var)),
                  df = sum(diag(solve(cox_ridge$var, cox_ridge$var2))))
trace <- pentrace(fits$lrm, c(1, 4, 16, 64))$results.all
d$copies <- seq_len(nrow(d)) %% 3 + 1
weighted <- suppressWarnings(coef(lrm(y ~ age + nodes + size, d, weights = copies, penalty = 5, eps = 1e-10)))
by_kind <- pentrace(fits$lrm, list(simple = c(1, 8), nonlinear = c(2, 8, 50)))$results.all

# Parameterwise factors: the outcome on each term's centred part of lp, less that row's DFBETA.
cox <- coxph(Surv(time, status) ~ nodes + size + pgr + hormon, d, x = TRUE, eps = 1e-11, toler.chol = 1e-13)
parts <- scale(cox$x, scale = FALSE) * (rep(coef(cox), each = nrow(d)) - residuals(cox, "dfbeta"))
parts <- sapply(cox$assign, function(columns) rowSums(parts[, columns, drop = FALSE]))
parameterwise <- coef(coxph(Surv(time, status) ~ parts, d, eps = 1e-11, toler.chol = 1e-13))

x <- model.matrix(~ age + size + grade + nodes + er + meno + hormon, d)[, -1]
fold <- seq_len(nrow(d)) %% 5 + 1
weight <- seq_len(nrow(d)) %% 3 + 0.5
ys <- list(ols = log(d$pgr + 1), lrm = d$y, cph = Surv(d$time, d$status))
families <- c(ols = "gaussian", lrm = "binomial", cph = "cox")
tight <- list(thresh = 1e-16, maxit = 1e7)
nets <- sapply(names(ys), simplify = FALSE, function(fitter) {
  net <- function(...) as.numeric(coef(glmnet(x, ys[[fitter]], families[fitter], lambda = 0.02,
                                              cox.ties = "breslow", control = tight, ...)))
  cv <- cv.glmnet(x, ys[[fitter]], family = families[fitter], foldid = fold, cox.ties = "breslow")
  exact <- cv.glmnet(x, ys[[fitter]], family = families[fitter], foldid = fold, lambda = cv$lambda,
                     cox.ties = "breslow", control = tight)
  list(lasso = net(), elastic = net(alpha = 0.4), ridge = net(alpha = 0),
       weighted = net(weights = weight, offset = d$size_mm / 100),
       lambda = exact$lambda, cvm = exact$cvm, min = exact$lambda.min, one_se = exact$lambda.1se)
})

# Every fractional polynomial in nodes, fitted one by one.
powers <- c(-2, -1, -0.5, 0, 0.5, 1, 2, 3)
raised <- function(z, p) if (p == 0) log(z) else z^p
columns <- function(z, p) if (length(p) == 1) raised(z, p) else
  cbind(raised(z, p[1]), if (p[1] == p[2]) raised(z, p[1]) * log(z) else raised(z, p[2]))
pairs <- unlist(lapply(seq_along(powers), function(i) lapply(i:8, function(j) powers[c(i, j)])), FALSE)
fitters <- list(
  ols = function(x) lm(log(pgr + 1) ~ x, d), lrm = function(x) glm(y ~ x, binomial, d),
  cph = function(x) coxph(Surv(time, status) ~ x, d), psm = function(x) survreg(Surv(time, status) ~ x, d),
  Glm = function(x) glm(size_mm ~ x, poisson, d)
)
searches <- lapply(fitters, function(fitter) {
  loglik <- function(p) as.numeric(logLik(fitter(cbind(d$age, if (length(p)) columns(d$nodes / 10, p)))))
  first <- sapply(powers, loglik)
  second <- sapply(pairs, loglik)
  list(fp1 = powers[which.max(first)], fp2 = pairs[[which.max(second)]],
       chi2 = 2 * (max(second) - c(loglik(NULL), loglik(1), max(first))))
})

jsonlite::write_json(
  list(right = right, outcomes = as.list(outcomes), stepdown = stepdown,
       validated = unclass(validated)[c("Dxy", "Slope", "B"), 1:5], kept = colMeans(attr(validated, "kept")),
       ridge = ridge, trace = as.matrix(trace), by_kind = as.matrix(by_kind), parameterwise = parameterwise,
       weighted = weighted, nets = nets, searches = searches),
  "tests/parity/selection.json", auto_unbox = TRUE, digits = 10
)
