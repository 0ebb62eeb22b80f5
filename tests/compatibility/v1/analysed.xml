<?xml version="1.0" encoding="UTF-8"?>
<Program version="1">
 <Run absTime="1831911" tracedDependences="true"/>
 <Unit path="prog.c">
  <Flag value="-DN=40"/>
  <File id="0" path="prog.c">
   <Source fingerprint="9ad4047c">int printf(const char *, ...);

static double a[N][N], b[N][N];
static void scatter(int n, const int *to, long *bins) {
    for (int i = 0; i &lt; n; i++)
        bins[to[i]] = bins[to[i]] * 3 + i;
}
int main(int argc, char **argv) {
    int to[N];
    long bins[7] = {0}, sum = 0;
    for (int j = 0; j &lt; N; j++)
        for (int i = 0; i &lt; N; i++)
            a[i][j] += b[i][j] + i * 1 + j;
    for (int i = 0; i &lt; N; i++) {
        to[i] = i * argc % 7;
        sum += (long)a[i][3];
    }
    scatter(N, to, bins);
    printf("%ld %ld\n", sum, bins[2]);
}
</Source>
   <Region start="0" end="30" fingerprint="965ce09a"/>
   <Region start="32" end="63" fingerprint="9f916d67"/>
   <Region start="64" end="196" fingerprint="6dd7f9b1"/>
   <Region start="197" end="557" fingerprint="cf619151"/>
  </File>
  <Types>
   <IntegerType id="0" name="char" bytes="1" signed="true"/>
   <QualifiedType id="1" of="0" const="true"/>
   <PointerType id="2" of="1" bytes="8"/>
   <IntegerType id="3" name="int" bytes="4" signed="true"/>
   <FunctionType id="4" result="3" parameters="2" variadic="true" prototype="true"/>
   <FloatType id="5" name="double" bytes="8"/>
   <ArrayType id="6" of="5" length="40"/>
   <ArrayType id="7" of="6" length="40"/>
   <PointerType id="8" of="6" bytes="8"/>
   <QualifiedType id="9" of="3" const="true"/>
   <PointerType id="10" of="9" bytes="8"/>
   <IntegerType id="11" name="long" bytes="8" signed="true"/>
   <PointerType id="12" of="11" bytes="8"/>
   <VoidType id="13"/>
   <FunctionType id="14" result="13" parameters="3 10 12" prototype="true"/>
   <PointerType id="15" of="0" bytes="8"/>
   <PointerType id="16" of="15" bytes="8"/>
   <FunctionType id="17" result="3" parameters="3 16" prototype="true"/>
   <ArrayType id="18" of="3" length="40"/>
   <PointerType id="19" of="3" bytes="8"/>
   <ArrayType id="20" of="11" length="7"/>
   <PointerType id="21" of="5" bytes="8"/>
   <PointerType id="22" of="14" bytes="8"/>
   <PointerType id="23" of="4" bytes="8"/>
   <ArrayType id="24" of="0" length="9"/>
  </Types>
  <Records>
  </Records>
  <Symbols>
   <Symbol id="0" name="printf" kind="function" type="4" linkage="external" at="0:4"/>
   <Symbol id="1" name="a" kind="variable" storage="static" type="7" linkage="internal" at="0:46"/>
   <Symbol id="2" name="b" kind="variable" storage="static" type="7" linkage="internal" at="0:55"/>
   <Symbol id="3" name="scatter" kind="function" type="14" linkage="internal" at="0:76"/>
   <Symbol id="4" name="n" kind="variable" storage="automatic" type="3" linkage="none" at="0:88"/>
   <Symbol id="5" name="to" kind="variable" storage="automatic" type="10" linkage="none" at="0:102"/>
   <Symbol id="6" name="bins" kind="variable" storage="automatic" type="12" linkage="none" at="0:112"/>
   <Symbol id="7" name="i" kind="variable" storage="automatic" type="3" linkage="none" at="0:133"/>
   <Symbol id="8" name="main" kind="function" type="17" linkage="external" at="0:201"/>
   <Symbol id="9" name="argc" kind="variable" storage="automatic" type="3" linkage="none" at="0:210"/>
   <Symbol id="10" name="argv" kind="variable" storage="automatic" type="16" linkage="none" at="0:223"/>
   <Symbol id="11" name="to" kind="variable" storage="automatic" type="18" linkage="none" at="0:239"/>
   <Symbol id="12" name="bins" kind="variable" storage="automatic" type="20" linkage="none" at="0:255"/>
   <Symbol id="13" name="sum" kind="variable" storage="automatic" type="11" linkage="none" at="0:270"/>
   <Symbol id="14" name="j" kind="variable" storage="automatic" type="3" linkage="none" at="0:292"/>
   <Symbol id="15" name="i" kind="variable" storage="automatic" type="3" linkage="none" at="0:328"/>
   <Symbol id="16" name="i" kind="variable" storage="automatic" type="3" linkage="none" at="0:404"/>
  </Symbols>
  <Items>
   <Declaration span="0:0-30" fingerprint="1155d064">
    <Declarator name="printf" symbol="0" type="4"/>
   </Declaration>
   <Declaration span="0:32-63" fingerprint="a883ef67">
    <Declarator name="a" symbol="1" type="7"/>
    <Declarator name="b" symbol="2" type="7"/>
   </Declaration>
   <Function name="scatter" symbol="3" file="prog.c" lineNumber="4" span="0:64-196" fingerprint="404b2e22">
    <Parameter name="n" symbol="4" type="3"/>
    <Parameter name="to" symbol="5" type="10"/>
    <Parameter name="bins" symbol="6" type="12"/>
    <Body>
     <Block span="0:118-196" fingerprint="ce4477d7">
      <ForLoop id="0" file="prog.c" lineNumber="5" columnNumber="5" length="2" initial="int i = 0" condition="i &lt; n" step="i++" headerFingerprints="a3e3a441 2ac4c692 01fd5d3b" entryCount="1" tripCount="40" absTime="0" absTimePercent="0" selfTime="0" selfTimePercent="0" wellFormed="true" verdict="guarded" span="0:124-194" fingerprint="7c35d066">
       <ObservedDependence kind="output" source="prog.c:6:9" sink="prog.c:6:9" iterations="33" minDistance="7" maxDistance="7"/>
       <ObservedDependence kind="flow" source="prog.c:6:9" sink="prog.c:6:23" iterations="33" minDistance="7" maxDistance="7"/>
       <Facts reason="iterations are independent if the iterations touch distinct parts of `bins`">
        <Variables>
         <Variable symbol="7" name="i" class="private" control="true" read="true"/>
         <Variable symbol="4" name="n" class="shared"/>
         <Variable symbol="6" name="bins" class="shared" read="true" written="true"/>
         <Variable symbol="5" name="to" class="shared" read="true"/>
        </Variables>
        <Obstacles>
         <Obstacle subject="bins" guarded="true" advice="subscript `bins` with the loop&apos;s index, and read through the index array instead">
          <Cause>
           <Dependence kind="flow"/>
          </Cause>
          <Witnesses>
           <Witness place="prog.c:6:9" text="bins[to[i]]"/>
           <Witness place="prog.c:6:23" text="bins[to[i]]"/>
          </Witnesses>
         </Obstacle>
        </Obstacles>
        <Plan canonical="true" independentOfPrevious="0">
         <Trips>
          <Name name="n" symbol="4" type="3"/>
         </Trips>
         <Inductions>
          <Induction symbol="7">
           <By>
            <Integer value="1" spelling="1" type="11"/>
           </By>
          </Induction>
         </Inductions>
         <Guard>
          <Distinct>
           <Writes>
            <Touch>
             <Steps>
              <Repeat counter="bfca_at">
               <Trips>
                <Name name="n" symbol="4" type="3"/>
               </Trips>
              </Repeat>
             </Steps>
             <Extent>
              <Base>
               <Name name="bins" symbol="6" type="12"/>
              </Base>
              <Start>
               <Binary operator="*" type="11">
                <Cast type="11">
                 <TypeName type="11"/>
                 <Index type="9">
                  <Name name="to" symbol="5" type="10"/>
                  <TemplateExpression name="word" type="11">
                   <Code text="bfca_at"/>
                  </TemplateExpression>
                 </Index>
                </Cast>
                <Integer value="8" spelling="8" type="11"/>
               </Binary>
              </Start>
              <End>
               <Binary operator="+" type="11">
                <Binary operator="*" type="11">
                 <Cast type="11">
                  <TypeName type="11"/>
                  <Index type="9">
                   <Name name="to" symbol="5" type="10"/>
                   <TemplateExpression name="word" type="11">
                    <Code text="bfca_at"/>
                   </TemplateExpression>
                  </Index>
                 </Cast>
                 <Integer value="8" spelling="8" type="11"/>
                </Binary>
                <Integer value="8" spelling="8" type="11"/>
               </Binary>
              </End>
             </Extent>
            </Touch>
           </Writes>
          </Distinct>
         </Guard>
         <Work operations="21" guess="21"/>
        </Plan>
       </Facts>
       <Initial>
        <Declaration span="0:129-139" fingerprint="086eeba1">
         <Declarator name="i" symbol="7" type="3">
          <Initializer>
           <Integer value="0" type="3" span="0:137-138" fingerprint="97049c91"/>
          </Initializer>
         </Declarator>
        </Declaration>
       </Initial>
       <Condition>
        <Binary operator="&lt;" type="3" span="0:140-145" fingerprint="a3daff2e">
         <Name name="i" symbol="7" type="3" span="0:140-141" fingerprint="5e925673"/>
         <Name name="n" symbol="4" type="3" span="0:144-145" fingerprint="c40b5d90"/>
        </Binary>
       </Condition>
       <Step>
        <Unary operator="post++" type="3" span="0:147-150" fingerprint="58fdb43b">
         <Name name="i" symbol="7" type="3" span="0:147-148" fingerprint="5e925673"/>
        </Unary>
       </Step>
       <Body>
        <ExpressionStatement span="0:160-194" fingerprint="0dfee13e">
         <Assign operator="=" type="11" span="0:160-193" fingerprint="ea0ed09e">
          <Index type="11" span="0:160-171" fingerprint="96f3f2ea">
           <Name name="bins" symbol="6" type="12" span="0:160-164" fingerprint="e001f904"/>
           <Index type="9" span="0:165-170" fingerprint="e496b8f2">
            <Name name="to" symbol="5" type="10" span="0:165-167" fingerprint="6d62d912"/>
            <Name name="i" symbol="7" type="3" span="0:168-169" fingerprint="5e925673"/>
           </Index>
          </Index>
          <Binary operator="+" type="11" span="0:174-193" fingerprint="3c82c441">
           <Binary operator="*" type="11" span="0:174-189" fingerprint="e399cd68">
            <Index type="11" span="0:174-185" fingerprint="23a319be">
             <Name name="bins" symbol="6" type="12" span="0:174-178" fingerprint="e001f904"/>
             <Index type="9" span="0:179-184" fingerprint="2501f337">
              <Name name="to" symbol="5" type="10" span="0:179-181" fingerprint="6d62d912"/>
              <Name name="i" symbol="7" type="3" span="0:182-183" fingerprint="5e925673"/>
             </Index>
            </Index>
            <Convert type="11" span="0:188-189" fingerprint="f7ec8766">
             <Integer value="3" type="3" span="0:188-189" fingerprint="104795df"/>
            </Convert>
           </Binary>
           <Convert type="11" span="0:192-193" fingerprint="e4622cda">
            <Name name="i" symbol="7" type="3" span="0:192-193" fingerprint="5e925673"/>
           </Convert>
          </Binary>
         </Assign>
        </ExpressionStatement>
       </Body>
      </ForLoop>
     </Block>
    </Body>
   </Function>
   <Function name="main" symbol="8" file="prog.c" lineNumber="8" span="0:197-557" fingerprint="ddf2dd24">
    <Parameter name="argc" symbol="9" type="3"/>
    <Parameter name="argv" symbol="10" type="16"/>
    <Body>
     <Block span="0:229-557" fingerprint="aa317083">
      <Declaration span="0:235-245" fingerprint="13c754ac">
       <Declarator name="to" symbol="11" type="18"/>
      </Declaration>
      <Declaration span="0:250-278" fingerprint="17d1c7df">
       <Declarator name="bins" symbol="12" type="20">
        <Initializer>
         <InitList type="20" span="0:265-268" fingerprint="ef757119">
          <Convert type="11" span="0:266-267" fingerprint="491e6389">
           <Integer value="0" type="3" span="0:266-267" fingerprint="97049c91"/>
          </Convert>
         </InitList>
        </Initializer>
       </Declarator>
       <Declarator name="sum" symbol="13" type="11">
        <Initializer>
         <Convert type="11" span="0:276-277" fingerprint="70f9f913">
          <Integer value="0" type="3" span="0:276-277" fingerprint="97049c91"/>
         </Convert>
        </Initializer>
       </Declarator>
      </Declaration>
      <ForLoop id="1" file="prog.c" lineNumber="11" columnNumber="5" length="3" initial="int j = 0" condition="j &lt; N" step="j++" headerFingerprints="1973e4f1 500a70c0 7d38af12" entryCount="1" tripCount="40" absTime="0" absTimePercent="0" selfTime="0" selfTimePercent="0" wellFormed="true" verdict="parallel" span="0:283-390" fingerprint="1c8cb4f4">
       <Facts reason="iterations are independent">
        <Variables>
         <Variable symbol="14" name="j" class="private" control="true" read="true"/>
         <Variable symbol="15" name="i" class="local" read="true" written="true"/>
         <Variable symbol="1" name="a" class="shared" read="true" written="true"/>
         <Variable symbol="2" name="b" class="shared" read="true"/>
        </Variables>
        <Plan canonical="true" independentOfPrevious="0">
         <Trips>
          <TemplateExpression name="word" type="11">
           <Code text="N"/>
          </TemplateExpression>
         </Trips>
         <Inductions>
          <Induction symbol="14">
           <By>
            <Integer value="1" spelling="1" type="11"/>
           </By>
          </Induction>
         </Inductions>
         <Work operations="800" guess="800" constantTrips="40"/>
        </Plan>
       </Facts>
       <Initial>
        <Declaration span="0:288-298" fingerprint="d7197ec3">
         <Declarator name="j" symbol="14" type="3">
          <Initializer>
           <Integer value="0" type="3" span="0:296-297" fingerprint="97049c91"/>
          </Initializer>
         </Declarator>
        </Declaration>
       </Initial>
       <Condition>
        <Binary operator="&lt;" type="3" span="0:299-304" fingerprint="a2e0b5b9">
         <Name name="j" symbol="14" type="3" span="0:299-300" fingerprint="133e2add"/>
         <Integer value="40" type="3" span="0:303-304" fingerprint="29dd688e"/>
        </Binary>
       </Condition>
       <Step>
        <Unary operator="post++" type="3" span="0:306-309" fingerprint="936517ed">
         <Name name="j" symbol="14" type="3" span="0:306-307" fingerprint="133e2add"/>
        </Unary>
       </Step>
       <Body>
        <ForLoop id="2" file="prog.c" lineNumber="12" columnNumber="9" length="2" initial="int i = 0" condition="i &lt; N" step="i++" headerFingerprints="a3e3a441 2ac42832 01fd5d3b" entryCount="40" tripCount="1600" absTime="0" absTimePercent="0" selfTime="0" selfTimePercent="0" wellFormed="true" verdict="parallel" span="0:319-390" fingerprint="0bdda168">
         <Facts reason="iterations are independent">
          <Variables>
           <Variable symbol="15" name="i" class="private" control="true" read="true"/>
           <Variable symbol="1" name="a" class="shared" read="true" written="true"/>
           <Variable symbol="14" name="j" class="shared" read="true"/>
           <Variable symbol="2" name="b" class="shared" read="true"/>
          </Variables>
          <Plan canonical="true" independentOfPrevious="0">
           <Trips>
            <TemplateExpression name="word" type="11">
             <Code text="N"/>
            </TemplateExpression>
           </Trips>
           <Inductions>
            <Induction symbol="15">
             <By>
              <Integer value="1" spelling="1" type="11"/>
             </By>
            </Induction>
           </Inductions>
           <Work operations="20" guess="20" constantTrips="40"/>
          </Plan>
         </Facts>
         <Initial>
          <Declaration span="0:324-334" fingerprint="912166e5">
           <Declarator name="i" symbol="15" type="3">
            <Initializer>
             <Integer value="0" type="3" span="0:332-333" fingerprint="97049c91"/>
            </Initializer>
           </Declarator>
          </Declaration>
         </Initial>
         <Condition>
          <Binary operator="&lt;" type="3" span="0:335-340" fingerprint="cd81a746">
           <Name name="i" symbol="15" type="3" span="0:335-336" fingerprint="5e925673"/>
           <Integer value="40" type="3" span="0:339-340" fingerprint="29dd688e"/>
          </Binary>
         </Condition>
         <Step>
          <Unary operator="post++" type="3" span="0:342-345" fingerprint="18f6b8d1">
           <Name name="i" symbol="15" type="3" span="0:342-343" fingerprint="5e925673"/>
          </Unary>
         </Step>
         <Body>
          <ExpressionStatement span="0:359-390" fingerprint="5761d3fa">
           <Assign operator="+=" type="5" span="0:359-389" fingerprint="4f299ce7">
            <Index type="5" span="0:359-366" fingerprint="bd88a8c1">
             <Convert type="21" span="0:359-363" fingerprint="28dd901f">
              <Index type="6" span="0:359-363" fingerprint="4baac232">
               <Convert type="8" span="0:359-360" fingerprint="d1806fe8">
                <Name name="a" symbol="1" type="7" span="0:359-360" fingerprint="9c074c92"/>
               </Convert>
               <Name name="i" symbol="15" type="3" span="0:361-362" fingerprint="5e925673"/>
              </Index>
             </Convert>
             <Name name="j" symbol="14" type="3" span="0:364-365" fingerprint="133e2add"/>
            </Index>
            <Binary operator="+" type="5" span="0:370-389" fingerprint="87d88234">
             <Binary operator="+" type="5" span="0:370-385" fingerprint="2b8e3883">
              <Index type="5" span="0:370-377" fingerprint="f91797af">
               <Convert type="21" span="0:370-374" fingerprint="b3446095">
                <Index type="6" span="0:370-374" fingerprint="1f5b06e7">
                 <Convert type="8" span="0:370-371" fingerprint="5d6080a8">
                  <Name name="b" symbol="2" type="7" span="0:370-371" fingerprint="e997a96b"/>
                 </Convert>
                 <Name name="i" symbol="15" type="3" span="0:372-373" fingerprint="5e925673"/>
                </Index>
               </Convert>
               <Name name="j" symbol="14" type="3" span="0:375-376" fingerprint="133e2add"/>
              </Index>
              <Convert type="5" span="0:380-385" fingerprint="b20a98ae">
               <Binary operator="*" type="3" span="0:380-385" fingerprint="882fc721">
                <Name name="i" symbol="15" type="3" span="0:380-381" fingerprint="5e925673"/>
                <Integer value="1" type="3" span="0:384-385" fingerprint="52ecd2a1"/>
               </Binary>
              </Convert>
             </Binary>
             <Convert type="5" span="0:388-389" fingerprint="c8e780c5">
              <Name name="j" symbol="14" type="3" span="0:388-389" fingerprint="133e2add"/>
             </Convert>
            </Binary>
           </Assign>
          </ExpressionStatement>
         </Body>
        </ForLoop>
       </Body>
      </ForLoop>
      <ForLoop id="3" file="prog.c" lineNumber="14" columnNumber="5" length="4" initial="int i = 0" condition="i &lt; N" step="i++" headerFingerprints="a3e3a441 2ac42832 01fd5d3b" entryCount="1" tripCount="40" absTime="0" absTimePercent="0" selfTime="0" selfTimePercent="0" wellFormed="true" verdict="parallel" span="0:395-490" fingerprint="7c9beebc">
       <ObservedDependence kind="flow" source="prog.c:16:9" sink="prog.c:16:9" iterations="39" minDistance="1" maxDistance="1"/>
       <ObservedDependence kind="output" source="prog.c:16:9" sink="prog.c:16:9" iterations="39" minDistance="1" maxDistance="1"/>
       <Facts reason="iterations are independent but for the reduction of `sum`">
        <Variables>
         <Variable symbol="16" name="i" class="private" control="true" read="true"/>
         <Variable symbol="11" name="to" class="shared" written="true"/>
         <Variable symbol="9" name="argc" class="shared" read="true"/>
         <Variable symbol="13" name="sum" class="reduction" read="true" written="true"/>
         <Variable symbol="1" name="a" class="shared" read="true"/>
        </Variables>
        <Plan canonical="true" independentOfPrevious="0">
         <Trips>
          <TemplateExpression name="word" type="11">
           <Code text="N"/>
          </TemplateExpression>
         </Trips>
         <Inductions>
          <Induction symbol="16">
           <By>
            <Integer value="1" spelling="1" type="11"/>
           </By>
          </Induction>
         </Inductions>
         <Copies>
          <OwnCopy name="sum" sites="22">
           <Subject>
            <Named symbol="13"/>
           </Subject>
           <Role>
            <Fold operator="+"/>
           </Role>
          </OwnCopy>
         </Copies>
         <Work operations="25" guess="25" constantTrips="40"/>
        </Plan>
       </Facts>
       <Initial>
        <Declaration span="0:400-410" fingerprint="ecad05c2">
         <Declarator name="i" symbol="16" type="3">
          <Initializer>
           <Integer value="0" type="3" span="0:408-409" fingerprint="97049c91"/>
          </Initializer>
         </Declarator>
        </Declaration>
       </Initial>
       <Condition>
        <Binary operator="&lt;" type="3" span="0:411-416" fingerprint="49919a99">
         <Name name="i" symbol="16" type="3" span="0:411-412" fingerprint="5e925673"/>
         <Integer value="40" type="3" span="0:415-416" fingerprint="29dd688e"/>
        </Binary>
       </Condition>
       <Step>
        <Unary operator="post++" type="3" span="0:418-421" fingerprint="82aee7ce">
         <Name name="i" symbol="16" type="3" span="0:418-419" fingerprint="5e925673"/>
        </Unary>
       </Step>
       <Body>
        <Block span="0:423-490" fingerprint="39b663bf">
         <ExpressionStatement span="0:433-454" fingerprint="98c7cfd8">
          <Assign operator="=" type="3" span="0:433-453" fingerprint="2badbb4e">
           <Index type="3" span="0:433-438" fingerprint="b8f6e880">
            <Convert type="19" span="0:433-435" fingerprint="24f47d3e">
             <Name name="to" symbol="11" type="18" span="0:433-435" fingerprint="6d62d912"/>
            </Convert>
            <Name name="i" symbol="16" type="3" span="0:436-437" fingerprint="5e925673"/>
           </Index>
           <Binary operator="%" type="3" span="0:441-453" fingerprint="e01dddaa">
            <Binary operator="*" type="3" span="0:441-449" fingerprint="72cd087c">
             <Name name="i" symbol="16" type="3" span="0:441-442" fingerprint="5e925673"/>
             <Name name="argc" symbol="9" type="3" span="0:445-449" fingerprint="1eef6541"/>
            </Binary>
            <Integer value="7" type="3" span="0:452-453" fingerprint="adef9d27"/>
           </Binary>
          </Assign>
         </ExpressionStatement>
         <ExpressionStatement span="0:463-484" fingerprint="2d38b0c1">
          <Assign operator="+=" type="11" span="0:463-483" fingerprint="8a145a82">
           <Name name="sum" symbol="13" type="11" span="0:463-466" fingerprint="02054b6b"/>
           <Cast type="11" span="0:470-483" fingerprint="685a68ec">
            <TypeName type="11"/>
            <Index type="5" span="0:476-483" fingerprint="f21bd956">
             <Convert type="21" span="0:476-480" fingerprint="941b75a2">
              <Index type="6" span="0:476-480" fingerprint="903b0b8c">
               <Convert type="8" span="0:476-477" fingerprint="00eb673f">
                <Name name="a" symbol="1" type="7" span="0:476-477" fingerprint="9c074c92"/>
               </Convert>
               <Name name="i" symbol="16" type="3" span="0:478-479" fingerprint="5e925673"/>
              </Index>
             </Convert>
             <Integer value="3" type="3" span="0:481-482" fingerprint="104795df"/>
            </Index>
           </Cast>
          </Assign>
         </ExpressionStatement>
        </Block>
       </Body>
      </ForLoop>
      <ExpressionStatement span="0:495-516" fingerprint="458b7c22">
       <Call type="13" span="0:495-515" fingerprint="0af01726">
        <Convert type="22" span="0:495-502" fingerprint="733d7c14">
         <Name name="scatter" symbol="3" type="14" span="0:495-502" fingerprint="f8ff5359"/>
        </Convert>
        <Integer value="40" type="3" span="0:503-504" fingerprint="29dd688e"/>
        <Convert type="10" span="0:506-508" fingerprint="45599530">
         <Convert type="19" span="0:506-508" fingerprint="45599530">
          <Name name="to" symbol="11" type="18" span="0:506-508" fingerprint="6d62d912"/>
         </Convert>
        </Convert>
        <Convert type="12" span="0:510-514" fingerprint="c063aea6">
         <Name name="bins" symbol="12" type="20" span="0:510-514" fingerprint="e001f904"/>
        </Convert>
       </Call>
      </ExpressionStatement>
      <ExpressionStatement span="0:521-555" fingerprint="52a5bf7a">
       <Call type="3" span="0:521-554" fingerprint="4fc87e94">
        <Convert type="23" span="0:521-527" fingerprint="f7c15fe8">
         <Name name="printf" symbol="0" type="4" span="0:521-527" fingerprint="01661e88"/>
        </Convert>
        <Convert type="2" span="0:528-539" fingerprint="124f6638">
         <Convert type="15" span="0:528-539" fingerprint="124f6638">
          <String text="&quot;%ld %ld\n&quot;" type="24" span="0:528-539" fingerprint="7ca3b8f3"/>
         </Convert>
        </Convert>
        <Name name="sum" symbol="13" type="11" span="0:541-544" fingerprint="02054b6b"/>
        <Index type="11" span="0:546-553" fingerprint="7ea61e1b">
         <Convert type="12" span="0:546-550" fingerprint="d07526c6">
          <Name name="bins" symbol="12" type="20" span="0:546-550" fingerprint="e001f904"/>
         </Convert>
         <Integer value="2" type="3" span="0:551-552" fingerprint="d49867a6"/>
        </Index>
       </Call>
      </ExpressionStatement>
     </Block>
    </Body>
   </Function>
  </Items>
 </Unit>
</Program>
