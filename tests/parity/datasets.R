# Writes rmsx/datasets/*.csv from R's survival package. Run from the project's root:
#   Rscript tests/parity/datasets.R
library(survival)

days_a_year <- 365.25
yes_no <- function(x) ifelse(x == 1, "yes", "no")
within_two_years <- function(time, status) ifelse(time > 2, 0, ifelse(status == 1, 1, NA))
export <- function(name, frame) {
  write.csv(frame, sprintf("rmsx/datasets/%s.csv", name), row.names = FALSE, quote = FALSE, na = "")
}

export("rotterdam", with(rotterdam, {
  time <- ifelse(recur == 1, rtime, dtime) / days_a_year
  status <- pmax(recur, death)
  data.frame(pid, year, age, meno, size, grade, grade3 = as.integer(grade == 3), nodes, pgr, er,
             hormon = yes_no(hormon), chemo = yes_no(chemo), time, status,
             event2y = within_two_years(time, status), cause = ifelse(recur == 1, 1, 2 * death),
             rtime, recur, dtime, death)
}))

export("gbsg", with(gbsg, data.frame(
  pid, age, meno, size = cut(size, c(0, 20, 50, Inf), c("<=20", "20-50", ">50")), size_mm = size,
  grade, grade3 = as.integer(grade == 3), nodes, pgr, er, hormon = yes_no(hormon),
  time = rfstime / days_a_year, status, event2y = within_two_years(rfstime / days_a_year, status), rfstime
)))

export("lung", transform(lung, time = time / days_a_year, status = status - 1, sex = c("male", "female")[sex]))

export("pbc", transform(pbc, time = time / days_a_year, status = as.integer(status == 2), cause = status,
                        trt = c("D-penicillamine", "placebo")[trt]))

export("mgus2", transform(mgus2, time = ptime / 12, status = pmax(pstat, death),
                          cause = ifelse(pstat == 1, 1, 2 * death)))
