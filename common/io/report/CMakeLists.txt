ferrule_library(io_report SOURCES axis.c charts.c grid.c line_plot.c progress.c report.c
                LINK runtime_command m)

ferrule_test(report LINK io_report)
ferrule_test(progress LINK io_report)
