# Every table of a database, with its history. With neither variable set, a synthetic sample goes into a SQLite file.
source:
  url: ${ADVENTUREWORKS_URL:-sample://adventureworks}
  include: ["*"]
  exclude: [Person.Password, Sales.CreditCard]
target:
  url: ${ODS_URL:-sqlite:///output/adventureworks.sqlite}
  schema: ods_adventureworks
defaults:
  load: incremental
  cursor: ModifiedDate
