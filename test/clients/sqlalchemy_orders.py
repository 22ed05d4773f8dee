"""idgen from SQLAlchemy 2: server_default leaves the value to the database and reads it back."""

from uuid import UUID

from sqlalchemy import BigInteger, create_engine, text
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, orm_insert_sentinel


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"

    # Leave autoincrement alone: True would make this a BIGSERIAL and drop the default.
    id: Mapped[int] = mapped_column(
        BigInteger, primary_key=True, server_default=text("idgen_snowflake()")
    )
    no: Mapped[int] = mapped_column(BigInteger, server_default=text("idgen_segment('order')"))
    ref: Mapped[UUID] = mapped_column(server_default=text("idgen_uuid()"))
    item: Mapped[str]

    # Matches returned keys to objects. Without it, a batch is one INSERT for each row.
    _sentinel: Mapped[int] = orm_insert_sentinel()


engine = create_engine("postgresql+psycopg://")
Base.metadata.create_all(engine)

with Session(engine) as session, session.begin():
    one = Order(item="tea")
    session.add(one)
    session.flush()

    batch = [Order(item=item) for item in ("rice", "salt", "oil")]
    session.add_all(batch)
    session.flush()

    for order in [one, *batch]:
        print(order.item, order.id, order.no, order.ref)
