# Makes external.json. Run from the repository's root: Rscript tests/parity/external.R
suppressMessages({
  library(rms); library(survival); library(pROC); library(riskRegression); library(prodlim); library(jsonlite)
})
dev <- read.csv("rmsx/datasets/rotterdam.csv")
ext <- read.csv("rmsx/datasets/gbsg.csv")
right <- "rcs(age,4) + rcs(nodes,3) + log(pgr + 1) + size + hormon"
formula <- function(left, side = right) as.formula(paste(left, "~", side))
with_se <- function(fit) as.list(c(estimate = unname(tail(coef(fit), 1)), se = unname(sqrt(tail(diag(vcov(fit)), 1)))))
out <- list()

known <- ext[!is.na(ext$event2y), ]
y <- known$event2y
lp <- predict(lrm(formula("event2y"), dev, eps = 1e-10), known)
old <- plogis(predict(lrm(event2y ~ age + size, dev, eps = 1e-10), known))
out$val_prob <- as.list(val.prob(plogis(lp), y, pl = FALSE))
out$val_prob_groups <- as.data.frame(suppressWarnings(val.prob(plogis(lp), y, group = known$hormon))$stats)
curves <- lapply(list(old, plogis(lp)), function(p) roc(y, p, direction = "<", quiet = TRUE))
test <- roc.test(curves[[2]], curves[[1]], method = "delong")
exact <- list(epsilon = 1e-13)
out$binary <- list(
  C = list(estimate = as.numeric(auc(curves[[2]])), se = sqrt(var(curves[[2]]))),
  Slope = with_se(glm(y ~ lp, binomial, control = exact))
)
out$delong <- list(z = unname(test$statistic), p = test$p.value)
out$coords <- as.list(coords(curves[[2]], 0.3, ret = c("sensitivity", "specificity", "ppv", "npv", "tp", "fp", "fn", "tn")))
out$clustered_slope <- with_se(robcov(lrm(y ~ lp, x = TRUE, y = TRUE, eps = 1e-10), known$age))

scored <- function(score) list(
  AUC = list(estimate = score$AUC$score$AUC, se = score$AUC$score$se),
  Brier = list(estimate = score$Brier$score$Brier[2], se = score$Brier$score$se[2]),
  "Scaled Brier" = list(estimate = score$Brier$score$IPA[2])
)
fit <- cph(formula("Surv(time, status)"), dev, x = TRUE, y = TRUE, surv = TRUE, eps = 1e-10)
risk <- 1 - survest(fit, ext, times = 5, se.fit = FALSE)$surv
cut <- Surv(pmin(ext$time, 5), ext$status * (ext$time <= 5))
harrell <- concordance(cut ~ risk, reverse = TRUE)
out$survival <- c(
  scored(Score(list(risk), Hist(time, status) ~ 1, ext, times = 5, summary = "ipa")),
  list(
    C = list(estimate = harrell$concordance, se = sqrt(harrell$var)),
    "Uno C" = list(estimate = concordance(cut ~ risk, reverse = TRUE, timewt = "n/G2")$concordance),
    Slope = with_se(coxph(cut ~ log(-log(1 - risk))))
  )
)
km <- summary(survfit(Surv(time, status) ~ 1, ext), times = 5)
out$kaplan_meier <- list(risk = 1 - km$surv, se = km$std.err)
out$net_benefit <- sapply(c(0.3, 0.5, 0.7), function(t) {
  events <- 1 - summary(survfit(Surv(time, status) ~ 1, ext[risk >= t, ]), times = 5)$surv
  mean(risk >= t) * (events - (1 - events) * t / (1 - t))
})
own <- mapply(function(i, t) survest(fit, ext[i, ], times = t, se.fit = FALSE)$surv, seq_len(nrow(ext)), ext$time)
out$cox_snell <- 1 - summary(survfit(Surv(1 - own, ext$status) ~ 1), times = c(0.2, 0.5, 0.7))$surv

risk <- plogis(-1 + 0.15 * dev$nodes - 0.1 * log(dev$pgr + 1) + dev$age / 200)
out$competing <- scored(Score(list(risk), Hist(time, cause) ~ 1, dev, times = 8, cause = 1, summary = "ipa"))
aj <- summary(survfit(Surv(time, factor(cause)) ~ 1, dev), times = 8)
out$aalen_johansen <- list(risk = aj$pstate[2], se = aj$std.err[2])

lp <- predict(ols(log(pgr + 1) ~ age + log(er + 1), dev), ext)
amount <- log(ext$pgr + 1)
c_index <- concordance(amount ~ lp)
out$continuous <- list(
  C = list(estimate = c_index$concordance, se = sqrt(c_index$var)),
  Slope = with_se(robcov(ols(amount ~ lp, x = TRUE, y = TRUE)))
)
lp <- predict(glm(nodes ~ age + size, poisson, dev, control = exact), ext)
out$count <- list(
  Slope = list(estimate = unname(coef(glm(ext$nodes ~ lp, poisson, control = exact))[2])),
  CITL = list(estimate = unname(coef(glm(ext$nodes ~ offset(lp), poisson, control = exact))))
)
write_json(out, "tests/parity/external.json", digits = 12, auto_unbox = TRUE)
