//! Works out the facts about each loop, and reports them.
