"""The HTML report: one file, with its pictures and scripts inside."""

from skgmn.cli._report.pages import write_class_report, write_order_report

__all__ = ["write_class_report", "write_order_report"]
