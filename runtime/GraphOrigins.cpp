// Graphs whose edges each name a row of a table, such as the weights of their type.
#include "Graph.h"

#include "Ids.h"
#include "sparse/Marks.h"
#include "sparse/Sort.h"

#include <algorithm>

using namespace edgewise::runtime;

/// Layers share their edge types, so few are in use at once.
constexpr size_t keptViews = 4;

static IdArray borrow(IdSpan ids) { return {ids, {}}; }

static IdArray copyIds(Processor &processor, IdSpan ids, int64_t bits) {
  IdArray copy = allocateIds(processor, bits, ids.count);
  copyColumn(processor, {copy, 0}, {ids, 0}, ids.count);
  return copy;
}

/// A copy of the given width. It waits.
static IdArray checkedRows(Processor &processor, IdSpan ids, int64_t bits, int64_t tableLength) {
  requireCountFits(bits, tableLength, "rows of a table");
  // The copy is what gets checked, since the caller's array may still change.
  IdArray rows = copyIds(processor, ids, ids.bits);
  if (int64_t bad = findOutside(processor, rows, tableLength); bad < rows.count)
    fail(EW_INVALID_ARGUMENT, "id ", readId(processor, rows, bad), " at position ", bad,
         " is out of range: the table has ", tableLength, tableLength == 1 ? " row" : " rows");
  if (bits != ids.bits)
    rows = copyIds(processor, rows, bits);
  processor.wait();
  return rows;
}

OwnedGraph edgewise::runtime::makeGraphOfRows(Processor &processor, IdSpan ids,
                                              int64_t tableLength) {
  processor.requireUncaptured("look up rows, whose ids must be checked,");
  requireCountFits(ids.bits, ids.count, "look-ups");
  EdgeList edges{processor.device(), ids.count, {tableLength, tableLength}};
  edges.ends[Destination] = checkedRows(processor, ids, ids.bits, tableLength);
  edges.ends[Source] = borrow(edges.ends[Destination]);
  return std::make_unique<ew_graph>(std::move(edges));
}

OwnedGraph ew_graph::viewWith(TableRows rows) const {
  return OwnedGraph(new ew_graph(storage, swapsEnds, makeShared<TableRows>(std::move(rows))));
}

SharedGraph ew_graph::withOrigins(Processor &processor, IdSpan ids, int64_t tableLength) const {
  processor.requireUncaptured("look up rows, whose ids must be checked,");
  if (ids.count != numEdges())
    fail(EW_INVALID_ARGUMENT, "a look-up needs one id per edge: expected ", numEdges(), ", got ",
         ids.count);
  std::unique_lock lock(viewsMutex);
  Vector<SharedGraph> known = views;
  lock.unlock();
  auto found = std::ranges::find_if(known, [&](const SharedGraph &view) {
    return view->numOriginEdges() == tableLength && areEqual(processor, view->tableRows->ids, ids);
  });
  SharedGraph view =
      found != known.end()
          ? *found
          : share(viewWith({checkedRows(processor, ids, idBits(), tableLength), tableLength}));
  lock.lock();
  std::erase(views, view);
  views.insert(views.begin(), view);
  views.resize(std::min(views.size(), keptViews));
  return view;
}

const ew_graph &ew_graph::byOrigin(Processor &processor) const {
  const IdArray &ids = origins(processor);
  return *groupedByOrigin.get([&] {
    return std::make_unique<ew_graph>(EdgeList{device(),
                                               numNodes(Destination),
                                               {numNodes(Source), numOriginEdges()},
                                               {borrow(nodes(Source)), borrow(ids)},
                                               borrow(nodes(Destination))});
  });
}

const OriginPairs &ew_graph::originPairs(Processor &processor) const {
  return buildOnce(processor, pairsWithOrigins, [&] {
    Column rows{origins(processor), numOriginEdges()}, sources{nodes(Source), numNodes(Source)};
    auto perEdge = [&] { return allocateIds(processor, idBits(), numEdges()); };
    IdArray sortedRows = perEdge(), sortedSources = perEdge(), order = perEdge();
    Entries sorted{numEdges(),
                   {{sortedRows, rows.extent}, {sortedSources, sources.extent}},
                   Values::of(order)};
    sortEntries(processor, {numEdges(), {rows, sources}, Values::positions(idBits())}, 2, sorted);
    Marks runs = Marks::ofRuns(processor, sorted.columns, numEdges()).value();
    IdArray starts = runs.list(processor), pairs = perEdge();
    copyColumn(processor, {pairs, runs.count()}, {starts, runs.count(), true}, numEdges());

    EdgeList distinct{device(), runs.count(), {sources.extent, rows.extent}};
    distinct.ends = {gatherIds(processor, sortedSources, starts),
                     gatherIds(processor, sortedRows, starts)};
    return OriginPairs{
        std::make_unique<ew_graph>(std::move(distinct)),
        viewWith({processor.sortPairs(order, numEdges(), pairs).values, runs.count()})};
  });
}
