# Makes inference.json. Run from the repository's root: Rscript tests/parity/inference.R
suppressMessages({library(rms); library(jsonlite)})
d <- read.csv("rmsx/datasets/rotterdam.csv")[seq(2, 2982, by = 3), ]
d$size <- factor(d$size, c("<=20", "20-50", ">50"))
d$hormon <- factor(d$hormon)
d$stage <- pmin(d$nodes, 3)
d$centre <- d$pid %% 47
dd <- datadist(d)
options(datadist = "dd")
plain <- function(x) unname(as.matrix(as.data.frame(unclass(x))))

# The rows of anova, for every arrangement of terms.
arrangements <- list(
  c("lrm", "death ~ rcs(age,4) * rcs(pgr,3) + hormon"),
  c("lrm", "death ~ hormon * rcs(age,4) + size * rcs(age,4) + pgr"),
  c("lrm", "death ~ age * hormon + pol(nodes,2)"),
  c("lrm", "death ~ rcs(age,4) + rcs(pgr,4) + rcs(age,4) %ia% rcs(pgr,4) + size"),
  c("lrm", "death ~ rcs(age,4) + hormon + age %ia% hormon"),
  c("lrm", "death ~ rcs(age,3) * chemo * size + pgr"),
  c("lrm", "death ~ rcs(age,3) * rcs(pgr,3) * size"),
  c("lrm", "death ~ scored(stage) + lsp(age,c(45,60))"),
  c("cph", "Surv(time, status) ~ rcs(age,4) * strat(size) + hormon"),
  c("cph", "Surv(time, status) ~ age * strat(size) * hormon"))
fit <- function(fitter, formula, ...) {
  extra <- switch(fitter, cph = list(eps = 1e-8, surv = TRUE), lrm = , orm = list(eps = 1e-9), list())
  do.call(fitter, c(list(as.formula(formula), data = quote(d), x = TRUE, y = TRUE, ...), extra))
}
rows <- lapply(arrangements, function(one) {
  a <- suppressWarnings(anova(fit(one[1], one[2])))
  list(fitter = one[1], formula = one[2], names = rownames(a), chi2 = unname(a[, 1]), df = unname(a[, 2]))
})

right <- "rcs(age,4) * hormon + log(pgr + 1) + size"
yes <- list(hormon = "yes", age = c(45, 55, 65)); no <- list(hormon = "no", age = c(45, 55, 65))
effects <- function(s) plain(s[s[, "Type"] == 1, c("Low", "High", "Effect", "S.E.", "Lower 0.95", "Upper 0.95")])
contrasts <- function(k) unname(cbind(k$Contrast, k$SE, k$Lower, k$Upper, k$Pvalue))
curve <- function(p) plain(as.data.frame(p)[c("yhat", "lower", "upper")])
families <- list(ols = c("ols", "log(er + 1)"), lrm = c("lrm", "death"), ordinal = c("lrm", "stage"),
  orm = c("orm", "nodes"), cph = c("cph", "Surv(time, status)"), psm = c("psm", "Surv(time, status)"))
each <- lapply(families, function(one) {
  f <- fit(one[1], paste(one[2], "~", right))
  a <- anova(f)
  slopes <- grep("^(age|hormon|pgr|size)", names(coef(f)))
  # For psm, robcov departs from the sandwich of survreg, which is the reference here.
  clustered <- if (one[1] == "psm") survival::survreg(Surv(d$time, d$status) ~ f$x,
    cluster = d$centre) else robcov(f, d$centre)
  out <- list(fitter = one[1], outcome = one[2],
    wald = unname(a[, if (one[1] == "ols") "F" else "Chi-Square"]), p = unname(a[, "P"]),
    summary = effects(summary(f)), summary_set = effects(summary(f, age = c(40, 50, 70), size = ">50")),
    contrast = contrasts(contrast(f, yes, no)),
    average = contrasts(contrast(f, yes, no, type = "average", weights = c(1, 2, 5))),
    double = contrasts(contrast(f, yes, no, list(hormon = "yes", age = 70), list(hormon = "no", age = 70))),
    ref_zero = curve(Predict(f, age = c(40, 70), hormon, ref.zero = TRUE)),
    clustered = unname(sqrt(diag(as.matrix(clustered$var)))[slopes]),
    lrtest = unname(lrtest(f, fit(one[1], paste(one[2], "~ age + size")))$stats))
  if (one[1] != "orm") out$vif <- unname(vif(f))
  out$predict <- curve(Predict(f, age = c(40, 70), size))
  if (one[1] != "ols") out$lr <- unname(anova(f, test = "LR")[, 1])
  # anova's own Cox refits stop early, so these are made in full.
  if (one[1] == "cph") out$lr <- sapply(attr(a, "which"), function(columns) {
    rest <- f$x[, -columns, drop = FALSE]
    2 * (f$loglik[2] - if (ncol(rest)) survival::coxph(f$y ~ rest)$loglik[2] else f$loglik[1])
  }, USE.NAMES = FALSE)
  if (one[1] == "cph") out$survival <- curve(Predict(f, age = c(40, 70), time = 5))
  out
})

f <- fit("lrm", paste("death ~", right))
set.seed(1)
simultaneous <- contrasts(contrast(f, yes, no, conf.type = "simultaneous"))
booted <- lapply(list(lrm = f, ols = fit("ols", paste("log(er + 1) ~", right))), function(f) {
  b <- bootcov(f, B = 120, seed = 3)
  list(se = unname(sqrt(diag(vcov(b)))), summary = effects(summary(b)),
    basic = contrasts(contrast(b, yes, no, boot.type = "basic")), predict = curve(Predict(b, age = c(40, 70))))
})

# BCa limits from the boot package, with influence values by the jackknife.
x <- d[1:150, ]
slope <- function(x, i) coef(lm(er ~ pgr, x[i, ]))[2]
set.seed(5)
draws <- replicate(999, slope(x, sample(150, replace = TRUE)))
b <- boot::boot(x, slope, R = 2)
b$R <- 999; b$t <- matrix(draws)
bca <- boot::boot.ci(b, type = "bca", L = boot::empinf(data = x, statistic = slope, type = "jack", stype = "i"))

write_json(list(rows = rows, families = each, simultaneous = simultaneous, booted = booted, bca = bca$bca[4:5]),
  "tests/parity/inference.json", digits = I(9), auto_unbox = TRUE, na = "null")
