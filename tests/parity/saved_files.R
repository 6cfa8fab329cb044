# R's own fits of the models in saved_v1/, and their predictions. Run from the repository's root.
suppressMessages({library(rms); library(survival)})
d <- read.csv("rmsx/datasets/rotterdam.csv")
d <- with(d, data.frame(
  age, nodes, meno, er, hormon = factor(ifelse(hormon %in% c(1, "yes"), "yes", "no")), dtime, death, recur, rtime
))[seq(1, nrow(d), 15), ]
d$cause <- ifelse(d$recur == 1, 1, 2 * d$death)
new <- data.frame(age = c(35, 52, 74), hormon = factor(c("no", "yes", "no")), meno = c(0, 1, 1))
bend <- function(age) Hmisc::rcspline.eval(age, knots = c(40, 55, 70))[, 1]
d$bend <- bend(d$age); new$bend <- bend(new$age)
with_right <- function(left) as.formula(paste(left, "~ age + bend + hormon"))
by_glm <- function(left, family) {
  predict(glm(with_right(left), family, d, control = list(epsilon = 1e-14, maxit = 100)), new, type = "response")
}
by_orm <- function(left, family, type) {
  predict(orm(with_right(left), d, family = family, eps = 1e-10), new, type = type)
}
x <- function(rows) model.matrix(~ age + bend + hormon, rows)[, -1]
cox <- coxph(Surv(dtime, death) ~ age + bend + hormon + strata(meno), d)
weibull <- survreg(with_right("Surv(dtime, death)"), d)
fine_gray <- predict(cmprsk::crr(d$rtime, d$cause, x(d), gtol = 1e-12, maxiter = 50), x(new))
# Those who leave at a step are shared between the causes in proportion to their hazards.
incidence <- function(row) {
  steps <- sapply(1:2, function(k) {
    curve <- survfit(coxph(with_right(sprintf("Surv(rtime, cause == %d)", k)), d), new[row, ])
    diff(c(0, curve$cumhaz[curve$time <= 1825]))
  })
  both <- rowSums(steps)
  sum((exp(both - cumsum(both)) * (1 - exp(-both)) * steps[, 1] / both)[both > 0])
}
expected <- list(
  linear = by_glm("er", gaussian()),
  logistic = by_glm("death", binomial()),
  binomial = by_glm("death", binomial("probit")),
  proportion = by_glm("cbind(death + recur, 2 - death - recur)", binomial()),
  poisson = by_glm("nodes", poisson()),
  `negative-binomial` = by_glm("nodes", MASS::negative.binomial(0.5)),
  gaussian = by_glm("dtime", gaussian("log")),
  gamma = by_glm("dtime", Gamma("log")),
  quantile = predict(quantreg::rq(with_right("dtime"), 0.3, d), new),
  `proportional-odds` = by_orm("pmin(nodes, 3)", "logistic", "fitted")[, 1],
  ordinal = by_orm("nodes", "probit", "fitted")[, 1],
  parametric = psurvreg(1825, predict(weibull, new, type = "lp"), weibull$scale),
  cox = 1 - summary(survfit(cox, new), times = 1825)$surv,
  `fine-gray` = fine_gray[max(which(fine_gray[, 1] <= 1825)), -1],
  `cause-specific` = sapply(1:3, incidence)
)
jsonlite::write_json(list(rows = new[1:3], expected = lapply(expected, unname)), "tests/parity/saved_files.json", digits = 10)
