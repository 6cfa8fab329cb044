# Makes survival.json. Run from the project's folder: Rscript tests/parity/survival.R
suppressMessages({library(rms); library(survival); library(cmprsk); library(riskRegression); library(prodlim)})
first <- function(x) if (is.matrix(x)) unname(head(unclass(x), 6)) else as.vector(head(x, 6))
se <- function(f) unname(sqrt(diag(f$var)))
tight <- coxph.control(eps = 1e-11, toler.chol = 1e-13, iter.max = 50)
out <- list()

# Competing risks. Times in mgus2 are whole months, so many are tied.
m <- read.csv("rmsx/datasets/mgus2.csv")
m <- m[!is.na(m$hgb), ]
new <- data.frame(age = c(55, 80), sex = c("F", "M"), hgb = c(14, 11))
for (k in 1:2) {
  f <- crr(m$ptime, m$cause, cbind(m$age, m$sex == "M", m$hgb), failcode = k, gtol = 1e-12, maxiter = 50)
  risk <- predict(f, cbind(new$age, new$sex == "M", new$hgb))
  p <- predict(CSC(Hist(ptime, cause) ~ age + sex + hgb, m), new, times = 120, cause = k, se = TRUE)
  out$fgr[[k]] <- list(coef = unname(f$coef), se = se(f), risk = risk[max(which(risk[, 1] <= 120)), -1])
  out$csc[[k]] <- list(risk = c(p$absRisk), lower = c(p$absRisk.lower), upper = c(p$absRisk.upper))
}
at <- function(s, times, k = 1) {
  s <- summary(s, times = times)
  pick <- function(x) if (is.matrix(x)) x[, k] else x
  list(estimate = pick(if (is.null(s$pstate)) s$surv else s$pstate), se = pick(s$std.err),
       lower = pick(s$lower), upper = pick(s$upper), at_risk = if (is.matrix(s$n.risk)) s$n.risk[, 1] else s$n.risk)
}
m$w <- 0.5 + m$id %% 4 / 3
out$incidence <- at(survfit(Surv(ptime, factor(cause)) ~ sex, m), c(60, 120), 2)
out$incidence_weighted <- at(survfit(Surv(ptime, factor(cause)) ~ sex, m, weights = w), c(60, 120), 3)
out$gray <- cuminc(m$ptime, m$cause, m$sex)$Tests[, "stat"]
out$gray_four <- cuminc(m$ptime, m$cause, paste(m$sex, m$age > 70))$Tests[, "stat"]
out$cause_specific <- survdiff(Surv(ptime, cause == 1) ~ sex, m)$chisq

# Start-stop rows: follow-up is split at two years, and every third patient enters late.
g <- read.csv("rmsx/datasets/gbsg.csv")
g$w <- 1 + g$pid %% 3
g$months <- ceiling(g$rfstime / 30)
g$start <- ifelse(g$pid %% 3 == 0, g$months %/% 4, 0)
early <- transform(g[g$start < 24, ], stop = pmin(months, 24), status = status * (months <= 24), late = 0)
later <- transform(g[g$months > 24, ], stop = months, start = pmax(start, 24), late = 1)
s <- rbind(early, later)
s$late_nodes <- s$late * log(s$nodes)
f <- coxph(Surv(start, stop, status) ~ age + log(nodes) + late_nodes, s, control = tight)
curve <- survfit(f, data.frame(age = c(45, 65), nodes = c(6, 12), late_nodes = 0))
table <- summary(curve, rmean = 60)$table
out$start_stop <- list(coef = unname(coef(f)), se = se(f), loglik = f$loglik[2],
  robust = se(update(f, cluster = pid)), survival = lapply(summary(curve, times = 36)[c("surv", "lower", "upper")], c),
  median = unname(table[, c("median", "0.95LCL", "0.95UCL")]), mean = unname(table[, "rmean"]))

diagnose <- function(f) {
  z <- cox.zph(f)
  types <- c("martingale", "deviance", "score", "schoenfeld", "scaledsch", "dfbeta", "dfbetas")
  c(sapply(types, function(type) first(residuals(f, type)), simplify = FALSE),
    list(zph = sapply(c("km", "rank", "identity", "log"), function(t) unname(cox.zph(f, t)$table[, 1]), simplify = FALSE),
         columns = unname(cox.zph(f, terms = FALSE)$table[, 1])))
}
base <- Surv(months, status) ~ age + factor(grade) + log(nodes)
out$cox <- list(
  efron = diagnose(coxph(base, g, control = tight)),
  breslow = diagnose(coxph(base, g, ties = "breslow", control = tight)),
  strata = diagnose(coxph(update(base, . ~ . + strata(hormon)), g, control = tight)),
  weights = diagnose(coxph(base, g, weights = w, control = tight)),
  start_stop = diagnose(coxph(update(base, Surv(start, stop, status) ~ .), s, control = tight)))

km <- function(formula, data, ...) {
  f <- survfit(formula, data, ...)
  c(at(f, c(12, 36)), list(median = unname(summary(f)$table[, c("median", "0.95LCL", "0.95UCL")])))
}
g$v <- g$w / 1.7
out$km <- list(
  plain = km(Surv(months, status) ~ grade, g),
  loglog = km(Surv(months, status) ~ grade, g, conf.type = "log-log"),
  repeated = km(Surv(months, status) ~ grade, g[rep(seq_len(nrow(g)), g$w), ]),
  late = km(Surv(start, months, status) ~ grade, g),
  sampled = at(survfit(Surv(months, status) ~ grade, g, weights = v), c(12, 36)),
  clustered = at(survfit(Surv(start, stop, status) ~ grade, s, cluster = pid %/% 4, robust = TRUE), c(12, 36)))
out$logrank <- list(
  plain = survdiff(Surv(months, status) ~ grade, g)$chisq,
  repeated = survdiff(Surv(months, status) ~ grade, g[rep(seq_len(nrow(g)), g$w), ])$chisq,
  sampled = c(coxph(Surv(months, status) ~ factor(grade), g, weights = v, ties = "breslow", robust = TRUE)$rscore),
  clustered = c(coxph(Surv(start, stop, status) ~ factor(grade), s, cluster = pid %/% 4, ties = "breslow")$rscore))

# Residuals of the other families.
of <- function(f, ...) sapply(c(...), function(type) first(residuals(f, type)), simplify = FALSE)
dd <- datadist(g); options(datadist = "dd")
binary <- lrm(status ~ rcs(age, 3) + nodes, g, x = TRUE, y = TRUE)
weibull <- survreg(Surv(time, status) ~ age + nodes, g)
out$residuals <- list(
  lrm = of(binary, "li.shepherd", "ordinary", "pearson", "deviance", "score", "partial", "dfbeta", "dfbetas", "hat"),
  ols = of(ols(size_mm ~ age + nodes, g, x = TRUE, y = TRUE), "ordinary", "score", "dfbeta", "dfbetas", "hat", "studentized"),
  ols_weighted = with(list(f = lm(size_mm ~ age + nodes, g, weights = w)),
    list(pearson = first(residuals(f, "pearson")), dfbeta = first(dfbeta(f)), studentized = first(rstudent(f)))),
  ordinal = of(lrm(grade ~ age + nodes, g, x = TRUE, y = TRUE), "li.shepherd"),
  orm = of(orm(size_mm ~ age + nodes, data = g, family = "probit", x = TRUE, y = TRUE), "li.shepherd"),
  cph = of(cph(Surv(time, status) ~ rcs(age, 3) + nodes, g, x = TRUE, y = TRUE, eps = 1e-10), "partial"),
  psm = list(censored.normalized = first(residuals(psm(Surv(time, status) ~ age + nodes, g))[, 1]),
             dfbeta = first(residuals(weibull, "dfbeta")[, c(1, 4, 2, 3)])))
out$influence <- lapply(which.influence(binary, 0.2), I)

cox <- cph(Surv(time, status) ~ age + nodes + strat(hormon), g, surv = TRUE, x = TRUE, y = TRUE, eps = 1e-10)
p <- psm(Surv(time, status) ~ age + nodes, g, dist = "lognormal")
o <- orm(size_mm ~ age + nodes, data = g)
lp <- c(0.2, 1)
out$functions <- list(
  cox = list(survival = unname(Survival(cox)(c(1, 2, 3), lp, 2)), quantile = unname(Quantile(cox)(c(0.5, 0.75), lp, 2)),
             mean = summary(survfit(coxph(Surv(time, status) ~ age + nodes + strata(hormon), g),
               data.frame(age = 50, nodes = 4, hormon = "yes")), rmean = 5)$table[["rmean"]],
             lp = Function(cox)(age = 50, nodes = 4)),
  psm = list(survival = unname(Survival(p)(2, lp)), hazard = Hazard(p)(c(1, 2), lp), mean = Mean(p)(lp),
             quantile = unname(Quantile(p)(c(0.25, 0.5), lp)), typical = Function(p)()),
  orm = list(mean = Mean(o)(lp), quantile = Quantile(o)(0.5, lp), exceed = c(unclass(ExProb(o)(lp, y = 30)))))
# Fifteen distinct values, so that the rule for interpolating between them shows.
sparse <- Quantile(orm(rfstime ~ nodes, data = g[seq(1, 686, 47), ]))
out$sparse_quantiles <- sapply(c(0.02, 0.25, 0.5, 0.9, 0.98), function(q) unname(sparse(q, c(-5, -1, 0.3, 2, 5))))
out$cuts <- t(sapply(2:3, function(j) {
  f <- glm(grade >= j ~ hormon + nodes, binomial, g, control = glm.control(epsilon = 1e-13))
  c(coef(f)[2], sqrt(vcov(f)[2, 2]))
}))
jsonlite::write_json(out, "tests/parity/survival.json", digits = 10, auto_unbox = TRUE, na = "null")
