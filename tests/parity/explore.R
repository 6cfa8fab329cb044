# Writes explore.json from Hmisc. Run from the project's root:
#   Rscript tests/parity/explore.R
suppressMessages(library(Hmisc))

d <- read.csv("rmsx/datasets/pbc.csv", na.strings = "")
d$sex <- factor(d$sex, c("m", "f"))
d$trt <- factor(d$trt)
d$stage <- factor(d$stage)
d$mix <- d$albumin + log(d$bili) / 2 + d$protime / 10

described <- lapply(d[c("age", "bili", "chol", "platelet")], function(x) c(
  n = sum(!is.na(x)), missing = sum(is.na(x)), distinct = length(unique(na.omit(x))),
  info = as.numeric(describe(x)$counts["Info"]), mean = mean(x, na.rm = TRUE),
  pseudomedian = pMedian(x, na.rm = TRUE), gmd = GiniMd(x, na.rm = TRUE),
  quantile(x, c(.05, .1, .25, .5, .75, .9, .95), na.rm = TRUE)
))

missing <- naclus(d[c("age", "trt", "chol", "copper", "trig", "platelet", "protime", "stage")])

clusters <- sapply(c("spearman", "pearson", "hoeffding"), simplify = FALSE, function(similarity) {
  v <- varclus(~ age + sex + log(bili) + chol + trig + albumin + ascites + factor(hepato + spiders),
               data = d, similarity = similarity)
  list(similarity = v$sim, n = v$n, height = v$hclust$height)
})

# Hmisc's rank=TRUE gives the same numbers as nk=0, so the ranks are taken here.
ranked <- na.omit(d[c("age", "sex", "bili", "albumin", "protime", "mix", "stage", "copper", "ascites", "ast")])
ranked[] <- lapply(ranked, function(x) if (is.factor(x)) x else rank(x))
redundancy <- function(..., data = d) {
  r <- redun(~ age + sex + bili + albumin + protime + mix + stage + copper + ascites + I(ast), data = data, ...)
  list(n = r$n, r2 = as.list(r$rsq1), removed = I(r$Out), r2_removed = I(unname(r$rsquared)))
}

correlations <- lapply(1:2, function(p) {
  unclass(spearman2(time ~ age + sex + chol + stage + ascites + log(bili), data = d, p = p))[, ]
})

jsonlite::write_json(list(
  describe = described,
  naclus = list(similarity = missing$sim, height = missing$hclust$height, mean_na = missing$mean.na,
                na_per_row = tabulate(missing$na.per.obs + 1)),
  varclus = clusters,
  redun = list(default = redundancy(), low = redundancy(r2 = .25), adjusted = redundancy(r2 = .3, type = "adjusted", nk = 4),
               linear = redundancy(r2 = .3, nk = 0), transformed = redundancy(r2 = .4, tlinear = FALSE),
               rank = redundancy(r2 = .4, nk = 0, data = ranked),
               allcat = redundancy(r2 = .2, allcat = TRUE)),
  spearman2 = correlations
), "tests/parity/explore.json", digits = 12, auto_unbox = TRUE, na = "null")
