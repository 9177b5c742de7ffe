// Each unit of the C++ program uses other members of these.
namespace store {
struct Counter {
    virtual int total() const { return pushes; }
    int pushes = 0;
    static int made;
};

template <typename Item, int Size> class Stack : public Counter {
  public:
    using Value = Item;
    void push(Item item) { items[pushes++ % Size] = item; }
    template <typename Visit> void each(Visit visit) const {
        for (int index = 0; index < pushes && index < Size; index++) visit(items[index]);
    }

  private:
    Item items[Size];
};

long fill(Stack<long, 8> &stack, int count);
}
