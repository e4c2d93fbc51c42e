"""The shipped analyses and models, against answers worked out in plain Python."""

import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from datetime import date
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

import stagepost
from stagepost.pipeline.init import init
from tests.support.project import SHARED_DATA, Project

SALES_TABLES = (
    "HumanResources.Department",
    "HumanResources.EmployeeDepartmentHistory",
    "Production.Product",
    "Production.ProductCategory",
    "Production.ProductSubcategory",
    "Sales.SalesOrderDetail",
    "Sales.SalesOrderHeader",
    "Sales.SalesTerritory",
)


def shared(name):
    if not (SHARED_DATA / name).is_dir():
        pytest.skip(f"The public data set {name} is absent.")
    return SHARED_DATA / name


def grouped(rows, key):
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def most_first(rows):
    return sorted(rows, key=lambda row: (-row[-1], row[0]))


class Shop:
    """The accepted rows, read back from the target. An order line is (order, customer, product, quantity, day)."""

    def __init__(self, project):
        def rows(columns, table):
            return project.rows(f"SELECT {columns} FROM {{{table}}} ORDER BY 1", "shop")

        self.folder, self.rows = project.folder, rows
        self.customers = rows("customer_id, name, country, created_at", "customers")
        products = rows("product_id, name, category, price", "products")
        self.products = {id: (name, category, Decimal(str(price))) for id, name, category, price in products}
        self.lines = rows("order_id, customer_id, product_id, quantity, order_date", "orders")
        self.of_customer, self.of_product = (grouped(self.lines, lambda line, at=at: line[at]) for at in (1, 2))

    def orders(self, lines):
        return len({line[0] for line in lines})

    def quantity(self, lines):
        return sum(line[3] for line in lines)

    def revenue(self, lines):
        return sum(line[3] * self.products[line[2]][2] for line in lines)

    def answers(self):
        sold = [
            (id, self.products[id][0], self.orders(of), self.quantity(of)) for id, of in self.of_product.items() if of
        ]
        bought = [(id, name, self.of_customer[id]) for id, name, *_ in self.customers]
        categories = grouped(self.lines, lambda line: self.products[line[2]][1])
        days = grouped(self.lines, lambda line: date.fromisoformat(line[4]))
        return {
            "top_products": sorted(sold, key=lambda row: (-row[2], -row[3], row[0]))[:10],
            "customers_by_orders": most_first((id, name, self.orders(of)) for id, name, of in bought),
            "customers_by_revenue": most_first((id, name, self.revenue(of)) for id, name, of in bought),
            "quantity_by_product": most_first(
                (id, name, self.quantity(self.of_product[id])) for id, (name, *_) in self.products.items()
            ),
            "revenue_by_category": most_first((category, self.revenue(of)) for category, of in categories.items()),
            "orders_by_day": sorted((day, self.orders(of)) for day, of in days.items()),
            "products_never_ordered": [(id, *rest) for id, rest in self.products.items() if not self.of_product[id]],
            "months_by_new_customers": most_first(Counter(day[:7] for *_, day in self.customers).items()),
            "countries_by_customers": most_first(Counter(country for _, _, country, _ in self.customers).items()),
        }


@pytest.fixture(scope="module", params=["sample", "public"])
def shop(request, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("shop"))
    init(project.folder, "shop")
    if request.param == "public":
        project.write(".env", f"SHOP_DATA='{shared('shop').as_posix()}'")
    project.ingest("shop")
    return Shop(project)


def test_each_of_the_nine_analyses_gives_the_answer_worked_out_in_python(shop):
    expected = shop.answers()
    assert set(stagepost.analyses("shop", project=shop.folder)) == set(expected)
    for name, rows in expected.items():
        assert rows, name
        assert stagepost.query("shop", name, project=shop.folder).rows() == rows, name


def test_the_shop_models_reach_the_target_with_the_right_figures(shop):
    summary = shop.rows("customer_id, orders, revenue, first_order, last_order", "customer_summary")
    days = {id: [line[4] for line in shop.of_customer[id]] or [None] for id, *_ in shop.customers}
    assert summary == [
        (id, shop.orders(shop.of_customer[id]), float(shop.revenue(shop.of_customer[id])), min(on), max(on))
        for id, on in days.items()
    ]
    months = grouped(shop.lines, lambda line: (f"{line[4][:7]}-01", shop.products[line[2]][1]))
    assert set(shop.rows("month, category, orders, quantity, revenue", "monthly_category_sales")) == {
        (*key, shop.orders(of), shop.quantity(of), float(shop.revenue(of))) for key, of in months.items()
    }


def test_an_order_of_several_lines_counts_once(project):
    init(project.folder, "shop")
    project.write(".env", "SHOP_DATA=data")
    project.write("data/customers.csv", "customer_id,name,email,country,created_at\n1,Al,a@b.no,NO,2026-01-02\n")
    project.write("data/products.csv", "product_id,name,category,price\n1,Pen,Desk,0.10\n2,Ink,Desk,0.20\n")
    project.write(
        "data/orders.csv",
        "order_id,customer_id,product_id,quantity,order_date\n7,1,1,1,2026-02-03\n7,1,2,3,2026-02-03\n",
    )
    project.ingest("shop")
    names = ("customers_by_orders", "orders_by_day", "revenue_by_category")
    assert [stagepost.query("shop", name, project=project.folder).rows() for name in names] == [
        [(1, "Al", 1)],
        [(date(2026, 2, 3), 1)],
        [("Desk", Decimal("0.70"))],
    ]


def sample_tables(project):
    project.ingest("adventureworks", tables=tuple(name.partition(".")[2] for name in SALES_TABLES))
    (path,) = (project.folder / "output" / "samples").glob("adventureworks*.sqlite")
    with closing(sqlite3.connect(path)) as source:
        source.row_factory = sqlite3.Row
        return {name.partition(".")[2]: source.execute(f'SELECT * FROM "{name}"').fetchall() for name in SALES_TABLES}


def public_tables(project):
    folder = shared("adventureworks")
    tables = {name.partition(".")[2]: {"from": f"{name}.parquet", "load": "truncate"} for name in SALES_TABLES}
    project.contract(tables, "adventureworks", source={"path": str(folder)})
    project.ingest("adventureworks")
    return {name: pq.read_table(folder / table["from"]).to_pylist() for name, table in tables.items()}


@pytest.mark.parametrize("load", [sample_tables, public_tables])
def test_the_adventureworks_models_give_the_figures_worked_out_in_python(project, load):
    init(project.folder, "adventureworks")
    source = load(project)

    def answer(select):
        return set(stagepost.query("adventureworks", select, project=project.folder).rows())

    def total(rows, column):
        return sum(Decimal(str(row[column])) for row in rows)

    sold = grouped(source["SalesOrderDetail"], lambda row: row["ProductID"])
    named = {row["ProductCategoryID"]: row["Name"] for row in source["ProductCategory"]}
    category = {row["ProductSubcategoryID"]: named[row["ProductCategoryID"]] for row in source["ProductSubcategory"]}
    assert answer("SELECT ProductID, Category, Orders, Quantity, Revenue FROM product_sales") == {
        (
            row["ProductID"],
            category.get(row["ProductSubcategoryID"]),
            len({line["SalesOrderID"] for line in lines}),
            total(lines, "OrderQty"),
            total(lines, "LineTotal"),
        )
        for row in source["Product"]
        for lines in [sold[row["ProductID"]]]
    }
    months = grouped(source["SalesOrderHeader"], lambda row: (f"{str(row['OrderDate'])[:7]}-01", row["TerritoryID"]))
    assert answer("SELECT Month::VARCHAR, TerritoryID, Orders, TotalDue FROM monthly_territory_sales") == {
        (*key, len(rows), total(rows, "TotalDue")) for key, rows in months.items()
    }
    staff = Counter(row["DepartmentID"] for row in source["EmployeeDepartmentHistory"] if row["EndDate"] is None)
    assert answer("SELECT Department, Employees FROM department_headcount") == {
        (row["Name"], staff[row["DepartmentID"]]) for row in source["Department"]
    }


def test_the_adventureworks_contract_loads_a_database_that_lacks_its_models_tables(project):
    init(project.folder, "adventureworks")
    project.source("CREATE TABLE Product (id INT PRIMARY KEY); INSERT INTO Product VALUES (1)")
    project.write(".env", "ADVENTUREWORKS_URL=sqlite:///source.sqlite")
    assert list(project.ingest("adventureworks")) == ["Product"]
