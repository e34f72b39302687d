#include <array>

#include <wick/core/random.hpp>
#include <wick/data/layout.hpp>
#include <wick/tests/data/samples.hpp>

namespace wick::test {
namespace {

// The pictures 1.pgm to 4.pgm in each of `folders`. Their shades count on from 1.
std::string read_tables(const std::vector<std::string>& folders, Files files,
                        const std::string& chosen = "") {
  for (int i = 0; i < 4 * std::ssize(folders); ++i) {
    files.emplace_back(fmt::format("{}/{}.pgm", folders[i / 4], i % 4 + 1), dot(i + 1));
  }
  const Scratch scratch;
  return shades_by_class(load_dots(scratch.write_all("r", files) + "/" + chosen, std::nullopt));
}

std::string read_table(const std::string& text) {
  return read_tables({"."}, {{"labels.csv", text}});
}

const std::string cats_and_dogs = "id,label\n1,cat\n2,dog\n3,cat\n4,dog\n";

// "a 1 2, b 3 | a 4": the layout of pictures that are named by number, and by `tables` beside them.
std::string layout_of(const std::vector<std::string>& pictures, const Files& tables,
                      const std::string& chosen = "", bool lenient = false) {
  data::FileContents files(tables.begin(), tables.end());
  for (const std::string& name : pictures) files[name + ".jpg"] = "";
  const data::FileTree tree("r", files);
  const data::Layout layout = data::find_layout(tree, data::scan_folder(tree, "r"),
                                                chosen.empty() ? "" : "r/" + chosen, lenient);
  std::vector<std::string> splits;
  for (const auto& split : {layout.train, layout.test}) {
    std::vector<std::string> classes;
    for (const std::string& name : layout.classes) {
      if (!split.contains(name)) continue;
      classes.push_back(name);
      for (const fs::path& file : split.at(name)) classes.back() += " " + file.stem().string();
    }
    if (!classes.empty()) splits.push_back(fmt::format("{}", fmt::join(classes, ", ")));
  }
  return fmt::format("{}", fmt::join(splits, " | "));
}

const std::vector<std::string> in_classes{"a/1", "a/2", "a/3", "b/4", "b/5", "b/6"};
const std::vector<std::string> in_one_folder{"i/1", "i/2", "i/3", "i/4", "i/5", "i/6"};
const std::string unsplit = "a 1 2 3, b 4 5 6";
const std::string two_held_out = "a 1 2, b 4 5 | a 3, b 6";

TEST_CASE("a table's split is used beside class folders, though stored runs passed it over") {
  for (const Files& tables : std::vector<Files>{
           {{"t.csv",
             "id,label,set\n1,a,train\n2,a,train\n3,a,test\n4,b,train\n5,b,train\n6,b,test"}},
           {{"t.csv", "id,is_valid\n1,0\n2,0\n3,1\n4,0\n5,0\n6,1"}},
           {{"train.csv", "1,a\n2,a\n4,b\n5,b"}, {"test.csv", "3,a\n6,b"}},
           {{"train.csv", "1,7\n2,7\n4,3\n5,3"}, {"val.csv", "3,7\n6,3"}},
           {{"train.txt", "a/1.jpg 0\na/2.jpg 0\nb/4.jpg 1\nb/5.jpg 1"},
            {"test.txt", "a/3.jpg 0\nb/6.jpg 1"}},
           {{"train.txt", "a/1\na/2\nb/4\nb/5"}, {"test.txt", "a/3\nb/6"}},
           {{"TestImages.txt", "a/3.jpg\nb/6.jpg"}},
           {{"test.csv", "3,a\n6,b"}, {"classes.txt", "a\nb"}}}) {
    CAPTURE(tables[0].second);
    CHECK(layout_of(in_classes, tables) == two_held_out);
    CHECK(layout_of(in_classes, tables, "", true) == unsplit);
  }
  CHECK(layout_of(in_classes, {{"val.txt", "2\n5"}, {"test.txt", "3\n6"}}) ==
        "a 1, b 4 | a 3, b 6");
  CHECK_ERROR("the same split",
              layout_of(in_classes, {{"test1.txt", "3\n6"}, {"test2.txt", "2\n5"}}));
  CHECK_ERROR("no picture 'a/7.jpg'",
              layout_of(in_classes, {{"test.txt", "a/3.jpg\nb/6.jpg\na/7.jpg"}}));
}

TEST_CASE("a test split is used wherever it is given") {
  const std::string all = "id,label\n1,a\n2,a\n3,a\n4,b\n5,b\n6,b";
  const std::pair<std::string, std::string> train{"train.csv", "id,label\n1,a\n2,a\n4,b\n5,b"};
  const Files listed{{"labels.csv", all}, {"test.txt", "3.jpg\n6.jpg"}};
  CHECK(layout_of(in_one_folder, listed) == two_held_out);
  CHECK(layout_of(in_one_folder, listed, "labels.csv") == two_held_out);
  CHECK(layout_of({"train/1", "train/2", "train/4", "train/5", "test/a/3", "test/b/6"}, {train}) ==
        two_held_out);
  CHECK(layout_of(in_one_folder, {train, {"test.csv", "id,label\n3,a"}}) == "a 1 2, b 4 5 | a 3");
  CHECK_ERROR("may hold the test pictures' labels",
              layout_of(in_one_folder, {train, {"test.csv", "id,y\n3,0\n6,1"}}));
  CHECK_ERROR("both give the test pictures",
              layout_of(in_one_folder, {train, {"test1.csv", "3,a"}, {"test2.csv", "6,b"}}));
  CHECK_ERROR("one row has '0'",
              layout_of(in_one_folder, {{"t.csv", "id,label,split\n1,a,0\n2,b,1"}}));
  CHECK_ERROR("one row has 'fit'",
              layout_of(in_classes, {{"t.csv", "1,a,fit\n2,a,test\n4,b,fit"}}));
  const std::vector<std::string> flat_test{"train/a/1", "train/b/2", "test/3", "test/4"};
  CHECK(layout_of(flat_test, {{"labels.csv", "3.jpg,a\n4.jpg,b"}}) == "a 1, b 2 | a 3, b 4");
  CHECK_ERROR("elsewhere it is in the class 'a'",
              layout_of(in_classes, {{"test.csv", "3,b\n6,a"}}));
  CHECK_ERROR("elsewhere it is in the class 'b'",
              layout_of({"train/a/1", "train/b/2", "test/a/3", "test/b/4"},
                        {{"test.csv", "id,label\n3,a\n4,a"}}));
  // A class may be called like a split.
  CHECK(layout_of({"invalid/1", "valid/2"}, {{"t.csv", "1.jpg,no\n2.jpg,yes"}}) == "no 1, yes 2");
}

TEST_CASE("the headings of one-hot columns are the classes") {
  const auto read = [](const std::string& text, bool lenient = false) {
    return layout_of(in_one_folder, {{"t.csv", text}}, "", lenient);
  };
  const std::string two = "file,a,b\n1.jpg,1,0\n2.jpg,1,0\n4.jpg,0,1";
  CHECK(read(two) == "a 1 2, b 4");
  CHECK(read(two, true) == "0 4, 1 1 2");
  CHECK(read("file,car,train,bus,none\n1.jpg,1.0,0.0,0.0,0.0\n2.jpg,0,1,0,0\n3.jpg,0,0,1,0") ==
        "bus 3, car 1, train 2");
  CHECK(read("file,a,b,is_valid\n1.jpg,x,,no\n2.jpg,x,,yes\n4.jpg,,x,no") == "a 1, b 4 | a 2");
  CHECK(read(two + "\n5.jpg,0E+00,1E+00") == "a 1 2, b 4 5");
  CHECK_ERROR("'5.jpg' is in 2 of the classes", read(two + "\n5.jpg,1,1"));
  CHECK_ERROR("'5.jpg' is in 0 of the classes", read(two + "\n5.jpg,0,0"));
  CHECK_ERROR("Add a first row", read("1.jpg,1,0\n2.jpg,1,0\n4.jpg,0,1"));
  CHECK(read("file,label,b\n1.jpg,1,0\n2.jpg,1,0\n4.jpg,0,1\n5.jpg,1,1") == "0 4, 1 1 2 5");
}

TEST_CASE("a list with spaces is a table, whose paths and labels may have spaces too") {
  const auto read = [](const std::string& text) {
    return layout_of({"my pets/1", "my pets/2", "my pets/3"}, {{"list.txt", text}});
  };
  CHECK(read("my pets/1.jpg 0\r\nmy pets/2.jpg   1 \r\nmy pets/3.jpg 0\r\n") == "0 1 3, 1 2");
  CHECK(read("1.jpg red fox\n2.jpg red deer\n3.jpg red fox") == "red deer 2, red fox 1 3");
  CHECK(read("1 red fox train\n2 emu train\n3 red fox test") == "emu 2, red fox 1 | red fox 3");
  CHECK(read("file label width\n1.jpg a 5\n2.jpg b 5\n3.jpg a 7") == "a 1 3, b 2");
  CHECK(layout_of(in_classes, {{"LICENSE.txt", "a/1.jpg CC-BY by Ann\nb/4.jpg CC-BY by Bo"},
                               {"README.txt", "1.jpg is dark.\nCaf\xe9s\nare\nnot shown."}}) ==
        unsplit);
}

TEST_CASE("a table that cannot be read is never passed over") {
  using namespace std::string_literals;
  for (const auto& [name, text, cause] : std::vector<std::array<std::string, 3>>{
           {"t.csv",
            "\xff\xfe"
            "1\0,\0a\0"s,
            "not UTF-8"},
           {"t.txt",
            "\xff\xfe"
            "1\0.\0j\0p\0g\0\t\0a\0"s,
            "not UTF-8"},
           {"t.csv", "1.jpg:x\n4.jpg:y", "does not label the pictures"},
           {"labels.csv", "id,label\n77,x\n78,y", "does not label the pictures"},
           {"test.txt", "77\n78", "does not label the pictures"},
           {"t.csv", "file,label\r\n", "has no rows"},
           {"Book1.xlsx", "PK", "Save it as Book1.csv"},
           {"labels.json", "{}", "Save it as labels.csv"}}) {
    const Files table = {{name, text}};
    CAPTURE(table[0].first);
    CHECK_ERROR(cause, layout_of(in_classes, table));
    CHECK(layout_of(in_classes, table, "", true) == unsplit);
  }
  CHECK(layout_of(in_classes, {{"test.xlsx", "PK"}, {"test.csv", "3,a\n6,b"}}) == two_held_out);
}

TEST_CASE("class names that a table or classes.txt corrects are used, or refused") {
  const std::pair<std::string, std::string> renamed{"t.csv",
                                                    "id,kind\n1,y\n2,y\n3,y\n4,x\n5,x\n6,x"};
  CHECK(layout_of(in_classes, {renamed}) == "x 4 5 6, y 1 2 3");
  CHECK(layout_of(in_classes, {renamed}, "", true) == unsplit);
  CHECK(layout_of({"v/a/1", "v/b/2", "w/c/3"}, {{"t.csv", "1.jpg,a\n2.jpg,b\n3.jpg,c"}}) ==
        "a 1, b 2, c 3");

  const std::pair<std::string, std::string> names{"classes.txt", "dog\ncat"};
  CHECK(layout_of({"train/0/1", "train/1/2", "test/1/3"}, {names}) == "dog 1, cat 2 | cat 3");
  CHECK(layout_of(in_one_folder, {names, {"t.csv", "1.jpg,2\n2.jpg,1"}}) == "dog 2, cat 1");
  CHECK(layout_of({"train/cat/1", "train/dog/2", "test/cat/3"}, {names}) == "dog 2, cat 1 | cat 3");
  CHECK_ERROR("names the class 'dog', which r lacks", layout_of({"cat/1", "dgo/2"}, {names}));
  CHECK(layout_of({"cat/1", "dgo/2"}, {names}, "", true) == "cat 1, dgo 2");
  CHECK(layout_of({"0/5", "1/6"}, {{"classes.txt", "cat 1\ndog 0"}}) == "dog 0 5, cat 1 6");
  CHECK_ERROR("has 3 lines", layout_of({"0/1", "1/2"}, {{"classes.txt", "name\ndog\ncat"}}));
}

TEST_CASE("a table that puts a picture in another class folder is used only if it is chosen") {
  const Files guesses{{"guesses.csv", "id,class\n1,a\n2,b\n3,a\n4,b\n5,b\n6,b"}};
  CHECK_ERROR("labels r/a/2.jpg as 'b', which is another folder", layout_of(in_classes, guesses));
  CHECK(layout_of(in_classes, guesses, "guesses.csv") == "a 1 3, b 2 4 5 6");
  CHECK(layout_of(in_classes, guesses, "", true) == "a 1 3, b 2 4 5 6");
  const Files swapped{{"t.csv", "id,label\n1,B\n2,B\n3,B\n4,A\n5,A\n6,A"}};
  CHECK_ERROR("which is another folder", layout_of(in_classes, swapped));
  CHECK(layout_of(in_classes, swapped, "t.csv") == "A 4 5 6, B 1 2 3");
  CHECK(layout_of({"train/1", "train/2", "test/3"},
                  {{"t.csv", "id,label\n1,bus\n2,train\n3,train"}}) == "bus 1, train 2 | train 3");
}

TEST_CASE("the cures for a table work when they are followed") {
  const std::string rows = "1.jpg,a\n4.jpg,b";
  CHECK_ERROR("move it to r and give it as the data",
              layout_of(in_one_folder, {{"meta/x.csv", rows}, {"meta/y.csv", rows}}));
  CHECK_ERROR("First unpack r", layout_of(in_one_folder, {{"x.csv", rows}, {"y.csv", rows}}));
  CHECK(layout_of(in_one_folder, {{"x.csv", rows}, {"meta/y.csv", rows}}, "x.csv") == "a 1, b 4");

  // "Write the pictures' paths", where every class has the same names.
  std::vector<std::string> pictures(40);
  for (int i = 0; i < 40; ++i) pictures[i] = fmt::format("c{}/images/1", i);
  CHECK(layout_of(pictures, {{"t.csv", "c0/images/1.jpg,0\nc7/images/1.jpg,1"}}, "t.csv") ==
        "c0 1, c7 1");
}

#ifdef WICK_HEADER_ONLY_DEPENDENCIES

TEST_CASE("a build without libcsv reads tables without quotes") {
  CHECK(read_table(cats_and_dogs) == "cat 1 3, dog 2 4");
  CHECK_ERROR("WICK_HEADER_ONLY_DEPENDENCIES", read_table(cats_and_dogs + "5,\"a,b\""));
}

#else

TEST_CASE("a table of labels reads the same however it was saved") {
  for (const std::string text : {
           "1.pgm,cat\n2.pgm,dog\n3.pgm,cat\n4.pgm,dog",
           "\ufeff\"id\";\"breed\"\r\n\"4\";\"dog\"\r\n3;cat\r\n;\r\n2;dog\r\n1;cat\r\n",
           "sep=\t\rMy pets\t\r\rkind\tfile\t\rcat \t1.PGM\t\rdog\t "
           "2.pgm\rcat\t3.pgm\rdog\u00a0\t4.pgm",
           ",id,kind\n0,2,dog\n1,3,cat\n2,4,dog\n3,1,cat\n",
           "id,path,width,Class\n9,C:\\a\\1.pgm,1,cat\n8,./2.pgm,1,dog\n7,/b/"
           "3.pgm,2,cat\n6,4.pgm,2,dog",
           "id,label\n001,cat\n002,dog\nid,label\n003,cat\n004,dog\n004,dog\n",
           "id,number,kind\n1,7,cat\n2,8,dog\n3,7,cat\n4,8,dog\n",
       }) {
    CAPTURE(text);
    CHECK(read_table(text) == "cat 1 3, dog 2 4");
  }
  CHECK(read_table("id,label\n1,10.0\n2.0,2.00E+00\n3,2\n4,10\n") == "2 2 3, 10 1 4");
  CHECK(read_table("1,é b\n2,e\u0301 b\n3,é\u00a0b\n4,z\n") == "z 4, é b 1 2 3");
  CHECK(read_table("1,\"a, \"\"b\"\"\"\n2,é\n3,é\n") == "a, \"b\" 1, é 2 3");
}

TEST_CASE("a table that is wrong or unclear is refused with the cause") {
  for (const auto& [text, cause] :
       Files{{cats_and_dogs + "5,cat\n", "no picture '5'"},
             {"5,cat\n1,cat\n2,dog\n3,dog\n", "no picture '5'"},
             {cats_and_dogs + "1,dog\n", "'1' has the labels 'cat' and 'dog'"},
             {"id,label\n1,cat\n2,\n3,dog\n", "'2' has no label"},
             {"id,label\n1,cat\n2,NaN\n3,dog\n4,NaN\n", "'2' has no label"},
             {"id,label\n1,0\n2,1\n3,0\n3,0\n4,about 1\n", "a whole number but 'about 1'"},
             {"id,label\n1,cat\n2,c\tat\n3,dog\n", "control character"},
             {"id,label\n1,cat\n2,Cat\n3,dog\n", "both the labels 'Cat' and 'cat'"},
             {"id,label\n1,cat\n2,dog, big\n3,dog\n", "more cells than the heading"},
             {"id,label\n1,cat\n2,dog\n3,\"cat\n4,dog\n", "never closed"},
             {"id,label\n1,caf\xe9\n2,dog\n", "not UTF-8"},
             {"id,a,b\n1,x,u\n2,x,v\n3,y,u\n4,y,v\n", "any of the columns"},
             {"a,b,label\n1,2,x\n2,3,x\n3,4,y\n4,1,y\n", "could both name the pictures"},
             {"file,label\nx.jpg,cat\ny.jpg,dog\n", "does not label the pictures"}}) {
    const std::string& table = text;
    CAPTURE(table);
    CHECK_ERROR(cause, read_table(table));
  }
}

TEST_CASE("a column marks the test pictures, however it is filled in") {
  const auto split_by = [](const std::string& heading, const std::vector<std::string>& cells) {
    const Scratch scratch;
    std::string table = "file,label," + heading + "\n";
    for (int i = 0; i < 6; ++i)
      table += fmt::format("0{}.pgm,{},{}\n", i, i < 3 ? "a" : "b", cells[i % 3]);
    scratch.write("d/labels.csv", table);
    return shades_by_class(load_dots(scratch.write_all("d", tree_of({{"all", 6}}))));
  };
  const std::string last_of_each = "a 0 1, b 3 4 | a 2, b 5";
  CHECK(split_by("split", {"", "", "test"}) == last_of_each);
  CHECK(split_by("is_valid", {"FALSE", "FALSE", "TRUE"}) == last_of_each);
  CHECK(split_by("is_train", {"1", "1", "0"}) == last_of_each);
  CHECK(split_by("Test", {"", "", "x"}) == last_of_each);
  CHECK_ERROR("one row has 'tset'", split_by("split", {"train", "tset", "test"}));
  CHECK_ERROR("one row has 'FAUX'", split_by("is_valid", {"FAUX", "FAUX", "VRAI"}));
  CHECK(split_by("is_valid", {"train", "train", "test"}) == last_of_each);
  CHECK_ERROR("one row has ''", split_by("split", {"train", "", "test"}));
}

TEST_CASE("Kaggle's layouts give their splits") {
  const auto with_test = [](const std::string& name, const std::string& text) {
    return read_tables({"train", "test"}, {{"train.csv", cats_and_dogs}, {name, text}});
  };
  CHECK(with_test("sample_submission.csv", cats_and_dogs) == "cat 1 3, dog 2 4");
  CHECK(with_test("test.csv", "id\n1\n2\n3\n4\n") == "cat 1 3, dog 2 4");
  CHECK(read_tables({"train", "test"}, {{"train.csv", "id,age,label\n1,5,cat\n2,5,dog"},
                                        {"test.csv", "id,age\n1,5\n2,6\n3,5"}}) == "cat 1, dog 2");
  CHECK(with_test("test.csv", "id,label\n1,dog\n2,cat\n") == "cat 1 3, dog 2 4 | cat 6, dog 5");
  CHECK_ERROR("the class 'emu'", with_test("test.csv", "id,label\n1,dog\n2,emu\n"));
  CHECK(read_table("id,kind,set\n1,a,train\n2,b,train\n3,a,val\n4,b,test\n") == "a 1, b 2 | b 4");
}

TEST_CASE("Tiny ImageNet takes its test labels from the annotations") {
  CHECK(read_tables(
            {"train/n1/images", "train/n2/images", "val/images", "test/images"},
            {{"wnids.txt", "n1\nn2\n"},
             {"train/n1/n1_boxes.txt", "1.pgm\t0\t9\n2.pgm\t5\t8\n"},
             {"val/val_annotations.txt", "1.pgm\tn2\t0\t9\n2.pgm\tn1\t5\t9\n3.pgm\tn1\t0\t8\n"}}) ==
        "n1 1 2 3 4, n2 5 6 7 8 | n1 10 11, n2 9");
}

TEST_CASE("a table beside class folders must agree with them, or be meant") {
  const auto with = [](const std::string& text, const std::string& chosen = "") {
    return read_tables({"a", "b"}, {{"t.csv", text}}, chosen);
  };
  CHECK_ERROR("has no row for", with("file,label\na/1.pgm,0\nb/1.pgm,1\n"));
  CHECK(with("file,label\na/1.pgm,0\nb/1.pgm,1\n", "t.csv") == "a 1, b 5");
  CHECK(with("epoch,loss\n1,0.5\n2,0.4\n") == "a 1 2 3 4, b 5 6 7 8");
  const std::string rows = "\na/1.pgm,x\na/2.pgm,y\nb/1.pgm,x\n";
  CHECK(with("file,label" + rows) == "x 1 5, y 2");
  CHECK_ERROR("could be the pictures' folders, or the column 'kind'", with("file,kind" + rows));
  CHECK(with("file,kind" + rows, "t.csv") == "x 1 5, y 2");
}

TEST_CASE("a mutated table is read or refused, and nothing else") {
  Random random(4);
  int refused = 0;
  for (int trial = 0; trial < 150; ++trial) {
    std::string text = cats_and_dogs;
    for (int i = 0; i < 2; ++i) text[random.below(std::ssize(text))] = ",\n\";1 "[random.below(6)];
    if (error_of([&] { read_table(text); }) != "no error") ++refused;
  }
  CHECK(refused > 50);
  CHECK(refused < 150);
}

#endif

}  // namespace
}  // namespace wick::test
