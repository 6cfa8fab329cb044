# Makes transport.json. Run from the project's folder: Rscript tests/parity/transport.R
suppressMessages({library(survival); library(metafor); library(pROC); library(sandwich)})
old <- read.csv("rmsx/datasets/rotterdam.csv")
new <- read.csv("rmsx/datasets/gbsg.csv")
tight <- glm.control(epsilon = 1e-13, maxit = 100)
first <- function(x) unname(head(x, 6))
right <- "age + log(nodes + 1) + log(pgr + 1) + hormon"
with_outcome <- function(y) as.formula(paste(y, "~", right))
against <- function(small, full, df) c(2 * as.numeric(logLik(full) - logLik(small)), df)

# Updating a logistic model.
fit <- glm(with_outcome("event2y"), binomial, old, control = tight)
d <- new[!is.na(new$event2y), ]
d$lp <- predict(fit, d)
refit <- function(formula) glm(formula, binomial, d, control = tight)
none <- refit(event2y ~ 0 + offset(lp)); intercept <- refit(event2y ~ offset(lp)); slope <- refit(event2y ~ lp)
extension <- refit(event2y ~ lp + grade3 * meno); full <- refit(with_outcome("event2y"))
chi2 <- against(slope, full, 3)[1]
factor <- max(0, 1 - 3 / chi2)
d$mixed <- predict(slope) + factor * (predict(full) - predict(slope))
# Wald tests from the sandwich, with the linear predictor as the first column.
wide <- refit(event2y ~ lp + age + log(nodes + 1) + log(pgr + 1))
V <- vcovCL(wide, cluster = d$pid %% 60, type = "HC0", cadjust = FALSE)
gap <- coef(wide) - c(0, 1, 0, 0, 0)
wald <- function(i) drop(gap[i] %*% solve(V[i, i], gap[i]))
# The old coefficients' share of the variance, by differentiating the update numerically.
X <- model.matrix(with_outcome("event2y"), d)
updated <- function(b) coef(glm(d$event2y ~ 1, binomial, offset = X[, -1] %*% b, control = tight))
J <- sapply(1:4, function(j) (updated(coef(fit)[-1] + 1e-6 * (1:4 == j)) - updated(coef(fit)[-1])) / 1e-6)
logistic <- list(
  intercept = first(predict(intercept)), slope = first(predict(slope)), extension = first(predict(extension)),
  refit = first(predict(full)), refit_se = unname(sqrt(diag(vcov(full)))), factor = factor,
  revision = first(predict(refit(event2y ~ offset(mixed)))),
  slope_se = sqrt(vcov(slope)[2, 2]), aic = c(AIC(intercept), AIC(slope), AIC(extension)),
  closed = rbind(against(none, full, 5), against(intercept, full, 4), against(slope, full, 3)),
  wald = c(wald(1:5), wald(2:5), wald(3:5)),
  intercept_se = sqrt(vcov(intercept)[1, 1] + drop(J %*% vcov(fit)[-1, -1] %*% J)))

# Cox, linear and Fine-Gray models.
fit <- coxph(with_outcome("Surv(time, status)"), old)
new$lp <- predict(fit, new)
slope <- coxph(Surv(time, status) ~ lp, new); full <- coxph(with_outcome("Surv(time, status)"), new)
held <- coxph(Surv(time, status) ~ lp, new, init = 1, iter.max = 0)
at_5 <- function(f) as.vector(summary(survfit(f, head(new, 6)), times = 5)$surv)
cox <- list(intercept = at_5(held), slope = at_5(slope),
            closed = rbind(against(held, full, 4), against(slope, full, 3)))
fit <- lm(with_outcome("log(er + 1)"), old)
new$lp <- predict(fit, new)
full <- lm(with_outcome("log(er + 1)"), new)
simpler <- c(log(er + 1) ~ 0 + offset(lp), log(er + 1) ~ offset(lp), log(er + 1) ~ lp)
linear <- list(slope = first(predict(lm(simpler[[3]], new))),
               p = sapply(simpler, function(f) anova(lm(f, new), full)[2, "Pr(>F)"]))
crr <- function(x, d) cmprsk::crr(d$time, d$cause, x, gtol = 1e-12)
early <- old[old$year < 1986, ]; late <- old[old$year == 1988, ]
columns <- function(d) cbind(d$age, log(d$nodes + 1))
lp <- columns(late) %*% crr(columns(early), early)$coef
slope <- crr(lp, late)
fine_gray <- list(slope = unname(slope$coef))

# Leaving out one year at a time.
d <- old[old$year >= 1986 & !is.na(old$event2y), ]
judge <- function(year, training) {
  own <- d[d$year == year, ]
  lp <- predict(glm(event2y ~ age + nodes, binomial, d[training, ], control = tight), own)
  curve <- roc(own$event2y, lp, direction = "<", quiet = TRUE)
  line <- glm(own$event2y ~ lp, binomial, control = tight)
  c(C = as.numeric(auc(curve)), C_var = var(curve), slope = unname(coef(line)[2]), slope_var = vcov(line)[2, 2],
    ratio = sum(own$event2y) / sum(plogis(lp)))
}
years <- as.data.frame(t(sapply(1986:1993, function(year) judge(year, d$year != year))))
forward <- as.data.frame(t(sapply(1987:1993, function(year) judge(year, d$year < year))))
pooled <- function(y, v, test, back = identity) {
  f <- rma(y, v, test = test, control = list(threshold = 1e-12, maxiter = 1000))
  p <- predict(f)
  c(back(c(p$pred, p$ci.lb, p$ci.ub, p$pi.lb, p$pi.ub)), f$tau2, f$I2 / 100, f$QE, f$QEp)
}
tests <- c(adhoc = "adhoc", knha = "knha", z = "z")
pools <- lapply(tests, function(test) with(years, list(
  C = pooled(qlogis(C), C_var / (C * (1 - C))^2, test, plogis), Slope = pooled(slope, slope_var, test))))
studies <- data.frame(n = c(200, 950, 410, 3000, 120), events = c(31, 80, 95, 240, 9), expected = c(22, 101, 70, 255, 15))
meta <- lapply(tests, function(test) with(studies, pooled(log(events / expected), 1 / events - 1 / n, test, exp)))

aucs <- data.frame(internal = c(.8, .75, .9, .85, .7, .72, .81, .66, .77),
                   external = c(.78, .76, .86, .85, .61, .78, .7, .69, .75),
                   kind = rep(c("diagnostic", "prognostic"), c(4, 5)))
shift <- with(aucs, (external - internal) / (internal - 0.5))
f <- var.test(shift[5:9], shift[1:4])

# Linked evidence with censoring: Kaplan-Meier among the treated.
risk <- 1 - exp(-0.2 * sqrt(new$nodes))
treated <- new[risk >= 0.3, ]
prevented <- 1000 * mean(risk >= 0.3) * 0.25 * (1 - summary(survfit(Surv(time, status) ~ 1, treated), times = 4)$surv)

jsonlite::write_json(list(
  logistic = logistic, cox = cox, linear = linear, fine_gray = fine_gray, years = years, forward = forward,
  pools = pools, studies = studies, meta = meta, aucs = aucs, prevented = prevented,
  var_test = unname(c(f$statistic, f$parameter, f$p.value, f$conf.int))
), "tests/parity/transport.json", digits = NA, auto_unbox = TRUE, dataframe = "columns")
