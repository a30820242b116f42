"""Writes the example's tables. Every value is drawn at random: no row describes a real person."""
import random

random.seed(1)


def row(site: int, number: int) -> list[object]:
    age = round(random.gauss(45 + 8 * site, 11))
    pressure = round(random.gauss(130, 15))
    glucose = round(random.gauss(5.8, 1.0), 1)
    smoker = random.choice(["never", "former", "current"][: 2 if site == 0 else 3])
    score = (age - 53) / 12 + (pressure - 130) / 15 + (glucose - 5.8) + (smoker == "current") + random.gauss(0, 0.4)
    return [f"{'ABCN'[site]}-{number:03}", age, pressure, glucose, smoker, "high" if score > 0.2 else "low"]


def write(name: str, rows: list[list[object]], separator: str = ",", decimal: str = ".") -> None:
    header = ["id", "age", "pressure", "glucose", "smoker", "risk"][: len(rows[0])]
    with open(name, "w") as f:
        print(separator.join(header), file=f)
        for cells in rows:
            print(separator.join(str(c).replace(".", decimal) for c in cells), file=f)


write("site-0.csv", [row(0, n + 1) for n in range(200)])
write("site-1.csv", [row(1, n + 1) for n in range(150)], ";", ",")
write("site-2.csv", [row(2, n + 1) for n in range(250)])
write("new.csv", [["N-001", 34, 112, 4.9, "never"], ["N-002", 71, 155, 7.2, "current"]])
